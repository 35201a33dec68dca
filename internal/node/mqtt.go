package node

import (
	"github.com/warren/warren/internal/mqtt"
	"github.com/warren/warren/internal/mqtt/packet"
)

func (n *Node) startMQTT() (stop func(), err error) {
	cfg := &n.options.Config
	var ports []port
	for _, address := range cfg.MQTT.Listeners {
		ports = append(ports, port{protocol: protocolMQTT, address: address, setting: "mqtt.listeners.tcp.default"})
	}
	for _, address := range cfg.MQTT.TLSListeners {
		ports = append(ports, port{protocol: protocolMQTTS, address: address, setting: "mqtt.listeners.ssl.default", tls: &cfg.TLS})
	}
	opened, err := n.listeners.openAll(ports)
	if err != nil {
		return nil, err
	}
	o := mqtt.Options{
		MQTT: cfg.MQTT, Logger: n.options.Logger, Quota: n.listeners.quota, Counters: &n.mqttCounters,
		HandshakeTimeout: cfg.HandshakeTimeout, CertificateLogin: cfg.CertificateLogin, Redirect: n.listeners.redirect,
	}
	o.MaxPacketBytes = min(o.MaxPacketBytes, cfg.MaxMessageSize, packet.MaxLength)
	server := mqtt.NewServer(n.Broker, o)
	for _, l := range opened {
		server.Serve(l)
	}
	n.services.mqtt = server
	return server.Close, nil
}

// startWebMQTT comes after startMQTT, which it depends on.
func (n *Node) startWebMQTT() (stop func(), err error) {
	cfg := &n.options.Config.WebMQTT
	web := mqtt.NewWeb(n.services.mqtt, *cfg)
	stopListening, err := n.startWeb(&cfg.Web, protocolWebMQTT, protocolSecureWebMQTT, web)
	if err != nil {
		return nil, err
	}
	return func() {
		stopListening()
		web.Close()
	}, nil
}
