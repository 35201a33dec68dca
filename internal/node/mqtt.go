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
	if n.member != nil {
		n.mqttOn.Store(true)
		return n.member.openTunnels(ports, forMQTT)
	}
	opened, err := n.listeners.openAll(ports)
	if err != nil {
		return nil, err
	}
	server := mqtt.NewServer(n.Broker, n.mqttOptions())
	for _, l := range opened {
		server.Serve(l)
	}
	n.services.mqtt = server
	return server.Close, nil
}

func (n *Node) mqttOptions() mqtt.Options {
	cfg := &n.options.Config
	o := mqtt.Options{
		MQTT: cfg.MQTT, Logger: n.options.Logger, Quota: n.listeners.quota, Counters: &n.mqttCounters,
		HandshakeTimeout: cfg.HandshakeTimeout, CertificateLogin: cfg.CertificateLogin, Redirect: n.listeners.redirect,
	}
	if o.MaxPacketBytes = min(o.MaxPacketBytes, cfg.MaxMessageSize, packet.MaxLength); n.member != nil {
		o.Node = cfg.NodeName
	}
	return o
}

// startWebMQTT comes after startMQTT, which it depends on.
func (n *Node) startWebMQTT() (stop func(), err error) {
	cfg := &n.options.Config.WebMQTT
	ports := webPorts(&cfg.Web, protocolWebMQTT, protocolSecureWebMQTT)
	if n.member != nil {
		return n.member.openTunnels(ports, forWebMQTT)
	}
	web := mqtt.NewWeb(n.services.mqtt, *cfg)
	stopListening, err := n.startWeb(ports, web)
	if err != nil {
		return nil, err
	}
	return func() {
		stopListening()
		web.Close()
	}, nil
}
