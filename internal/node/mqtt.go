package node

import (
	"net"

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
	var server *mqtt.Server
	if m := n.member; m != nil {
		n.mqttOn.Store(true)
		server = mqtt.NewForwardingServer(mqtt.Cluster{Node: m.gateway.Name, Dial: m.dialMQTT, Pool: m.gateway.Pool, MemoryBytes: n.memory.limit}, n.mqttOptions())
	} else {
		server = mqtt.NewServer(n.Broker, n.mqttOptions())
	}
	for _, l := range opened {
		server.Serve(l)
	}
	n.services.mqtt = server
	return server.Close, nil
}

// ServeMQTT serves MQTT on one more listener, until that plugin stops. It must be running.
func (n *Node) ServeMQTT(l net.Listener) {
	n.services.mu.Lock()
	defer n.services.mu.Unlock()
	n.services.mqtt.Serve(l)
}

func (n *Node) mqttOptions() mqtt.Options {
	cfg := &n.options.Config
	o := mqtt.Options{
		MQTT: cfg.MQTT, Logger: n.options.Logger, Quota: n.listeners.quota, Counters: &n.mqttCounters,
		HandshakeTimeout: cfg.HandshakeTimeout, CertificateLogin: cfg.CertificateLogin, Redirect: n.listeners.redirect,
	}
	o.MaxPacketBytes = min(o.MaxPacketBytes, cfg.MaxMessageSize, packet.MaxLength)
	return o
}

// startWebMQTT comes after startMQTT, which it depends on.
func (n *Node) startWebMQTT() (stop func(), err error) {
	cfg := &n.options.Config.WebMQTT
	ports := webPorts(&cfg.Web, protocolWebMQTT, protocolSecureWebMQTT)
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
