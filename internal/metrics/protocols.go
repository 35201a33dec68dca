package metrics

import (
	"slices"
	"strings"

	"github.com/warren/warren/internal/mqtt"
)

const amqpLabel = "amqp091"

// mqttVersions returns none until MQTT has been enabled.
func (s *scrape) mqttVersions() []mqtt.VersionNames {
	if c := s.options.MQTT; c != nil && c.InUse() {
		return mqtt.Versions()
	}
	return nil
}

// splitByProtocol writes MQTT's share of one of the engine's counts, and the rest as AMQP's.
func (s *scrape) splitByProtocol(e *encoder, all uint64, share []mqtt.Count, more ...string) {
	labelled := func(protocol string) string { return labels(slices.Concat([]string{"protocol", protocol}, more)...) }
	versions := s.mqttVersions()
	if len(share) == 0 || len(versions) == 0 {
		s.lifetime(e, labelled(amqpLabel), all)
		return
	}
	for _, count := range share {
		all -= min(all, s.options.MQTT.Total(count))
	}
	s.lifetime(e, labelled(amqpLabel), all)
	for _, v := range versions {
		var n uint64
		for _, count := range share {
			n += s.options.MQTT.Of(v.Version, count)
		}
		e.sample(labelled(v.Label), float64(n))
	}
}

// perChannel is a gauge that sums the open channels of each protocol.
func perChannel(name, help string, value func(*channel) int) metric {
	return metric{name: name, help: help, samples: func(s *scrape, e *encoder) {
		write := func(label string, speaks func(protocol string) bool) {
			e.sample(labels("protocol", label), float64(total(s.channels(), func(ch *channel) int {
				return oneIf(speaks(ch.client.Protocol)) * value(ch)
			})))
		}
		write(amqpLabel, func(protocol string) bool { return !strings.Contains(protocol, "MQTT") })
		for _, v := range s.mqttVersions() {
			write(v.Label, func(protocol string) bool { return strings.HasSuffix(protocol, v.Protocol) })
		}
	}}
}
