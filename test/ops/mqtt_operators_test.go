package ops

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/eclipse/paho.golang/packets"
	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/warren/warren/internal/certs/certstest"
)

func TestMQTTPluginSwitches(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.fails(69, "rabbitmq-diagnostics check_protocol_listener mqtt")
	b.run("warren plugins enable rabbitmq_web_mqtt")
	b.run("rabbitmq-diagnostics check_protocol_listener web-mqtt")
	d, page := b.device5(clean("sensor")), b.webDevice("page", nil)
	b.run("rabbitmqctl -s list_mqtt_connections client_id protocol").says("sensor\t").says("page\t")
	b.run("warren plugins disable rabbitmq_mqtt")
	for _, d := range []*device5{d, page} {
		equal(t, "DISCONNECT reason", expectPacket[*packets.Disconnect](d).ReasonCode, 0x8b)
	}
	b.fails(69, "rabbitmq-diagnostics check_protocol_listener web-mqtt")
	b.run("warren plugins enable rabbitmq_mqtt")
	b.device("sensor")
}

func TestMQTTMetrics(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.run("warren plugins enable rabbitmq_mqtt")
	before := b.scrape("")
	sub, pub := b.device5(clean("sub")).subscribe("t"), b.device("pub")
	pub.retain("t", "1")
	b.publish("amq.topic", "t", "2")
	sub.next("t", "1")
	sub.next("t", "2")
	b.awaitMetrics("", before, map[string]float64{
		`rabbitmq_global_messages_received_total{protocol="mqtt311"`:    1,
		`rabbitmq_global_messages_received_total{protocol="amqp091"`:    1,
		`rabbitmq_global_messages_confirmed_total{protocol="mqtt311"`:   1,
		`rabbitmq_global_messages_confirmed_total{protocol="amqp091"`:   1,
		`rabbitmq_global_messages_delivered_total{protocol="mqtt50"`:    2,
		`rabbitmq_global_messages_acknowledged_total{protocol="mqtt50"`: 2,
		`rabbitmq_global_consumers{protocol="mqtt50"`:                   1,
		`rabbitmq_global_consumers{protocol="amqp091"`:                  0,
	})
}

func (b box) openWebSocket(header http.Header, subprotocols ...string) *websocket.Conn {
	b.t.Helper()
	ws, _, err := websocket.Dial(b.t.Context(), "ws://"+b.broker.address("http/web-mqtt")+"/ws", &websocket.DialOptions{Subprotocols: subprotocols, HTTPHeader: header})
	must(b.t, err)
	b.t.Cleanup(func() { _ = ws.CloseNow() })
	return ws
}

// webDevice connects over a WebSocket and leaves it to the caller to look at the CONNACK.
func (b box) webDevice(id string, header http.Header) *device5 {
	b.t.Helper()
	d := &device5{t: b.t, socket: websocket.NetConn(b.t.Context(), b.openWebSocket(header, "mqtt"), websocket.MessageBinary)}
	// The packet goes out in several frames [MQTT-6.0.0-2].
	d.send(&packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: id, CleanStart: true,
		UsernameFlag: b.login != "", Username: b.mqttLogin(), PasswordFlag: b.login != "", Password: []byte(b.secret),
	})
	d.connack = expectPacket[*packets.Connack](d)
	return d
}

func TestMQTTOverWebSocket(t *testing.T) {
	b := parallelBox(t)
	page, large := b.webDevice("page", nil).subscribe("t"), string(make([]byte, 300<<10))
	b.await("/vhosts/$v/connections", `[{"protocol":"Web MQTT 5-0","peer_host":"127.0.0.1"}]`)
	b.device("pub").publish("t", large)
	page.next("t", large)
	page.publish("t", large)
	page.next("t", large)
	b.device("page")
	equal(t, "DISCONNECT on takeover", expectPacket[*packets.Disconnect](page).ReasonCode, 0x8e)
}

// [MQTT-6.0.0-1], [MQTT-6.0.0-4]
func TestMQTTWebSocketMustBeBinaryMQTT(t *testing.T) {
	b := parallelBox(t)
	_, _, err := b.openWebSocket(nil, "stomp").Read(t.Context())
	equal(t, "close status without the subprotocol", websocket.CloseStatus(err), websocket.StatusProtocolError)
	ws := b.openWebSocket(nil, "chat", "mqtt")
	equal(t, "subprotocol", ws.Subprotocol(), "mqtt")
	must(t, ws.Write(t.Context(), websocket.MessageText, []byte("hello")))
	_, _, err = ws.Read(t.Context())
	equal(t, "close status after text", websocket.CloseStatus(err), websocket.StatusUnsupportedData)
}

func TestMQTTForeignPageCannotUseLoopbackLogins(t *testing.T) {
	t.Parallel()
	b := ownBroker(t, "web_mqtt.allow_origins.1 = https://app.example")
	b.run("warren plugins enable rabbitmq_web_mqtt")
	b.vhost = "v"
	b.create("/vhosts/$v", `{}`)
	user := b.addUser("")
	for _, c := range []struct {
		header, value string
		want          byte
	}{
		{"Origin", "https://app.example", 0}, {"Origin", "http://localhost:3000", 0}, {"Origin", "http://127.0.0.1:3000", 0},
		{"Origin", "https://other.example", 0x86}, {"Origin", "http://localhost.example", 0x86}, {"Origin", "null", 0x86},
		{"X-Forwarded-For", "192.0.2.1", 0x86},
	} {
		header := http.Header{c.header: {c.value}}
		equal(t, "guest with "+c.value, b.webDevice(random(), header).connack.ReasonCode, c.want)
		equal(t, "no user with "+c.value, b.as("", "").webDevice(random(), header).connack.ReasonCode, c.want)
		equal(t, "another user with "+c.value, user.webDevice(random(), header).connack.ReasonCode, 0)
	}
}

func TestMQTTCertificateLogin(t *testing.T) {
	t.Parallel()
	root := certstest.NewRoot(t)
	server := root.Leaf("localhost")
	b := ownBroker(t, "mqtt.listeners.ssl.default = 127.0.0.1:0", "ssl_options.verify = verify_peer",
		"ssl_options.cacertfile = "+certstest.File(t, root.PEM()), "ssl_options.certfile = "+certstest.File(t, server.PEM()+server.KeyPEM()),
		"mqtt.ssl_cert_login = true", "ssl_cert_login_from = common_name", "mqtt.ssl_cert_client_id_from = common_name")
	b.run("warren plugins enable rabbitmq_mqtt")
	certified := func(name string) option {
		return func(o *mqtt.ClientOptions) {
			o.SetUsername("").SetPassword("").SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) {
				return tls.Dial("tcp", b.broker.address("mqtt/ssl"), root.Client(root.Leaf(name)))
			})
		}
	}
	equal(t, "return code for an unknown name", b.tryDevice("stranger", certified("stranger")).connack.ReturnCode(), 4)
	equal(t, "return code for another identifier", b.tryDevice("other", certified("guest")).connack.ReturnCode(), 2)
	d := b.device("guest", certified("guest")).subscribe("t", 1)
	b.await("/connections", `[{"user":"guest","ssl":true,"auth_mechanism":"EXTERNAL"}]`)
	d.publish("t", "secret")
	d.next("t", "secret")
	d.disconnect()
}

func TestMQTTOverSecureWebSocket(t *testing.T) {
	t.Parallel()
	root := certstest.NewRoot(t)
	server := root.Leaf("localhost")
	b := ownBroker(t, "web_mqtt.ssl.ip = 127.0.0.1", "web_mqtt.ssl.port = 0", "web_mqtt.ssl.verify = verify_peer",
		"web_mqtt.ssl.cacertfile = "+certstest.File(t, root.PEM()), "web_mqtt.ssl.certfile = "+certstest.File(t, server.PEM()+server.KeyPEM()),
		"mqtt.ssl_cert_login = true", "ssl_cert_login_from = common_name")
	b.run("warren plugins enable rabbitmq_web_mqtt")
	b.create("/users/certified", `{"password_hash":"","tags":""}`)
	b.create("/permissions/%2F/certified", `{"configure":".*","write":".*","read":".*"}`)
	from := func(origin string) option {
		return func(o *mqtt.ClientOptions) {
			o.SetUsername("").SetPassword("").SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) {
				return mqtt.NewWebsocket("wss://"+b.broker.address("https/web-mqtt")+"/ws", root.Client(root.Leaf("certified")), patience, http.Header{"Origin": {origin}}, nil)
			})
		}
	}
	equal(t, "return code for a foreign page", b.tryDevice("foreign", from("https://other.example")).connack.ReturnCode(), 4)
	d := b.device("page", from("https://localhost")).subscribe("t", 2)
	b.await("/connections", `[{"user":"certified","protocol":"Web MQTT 3-1-1","ssl":true,"auth_mechanism":"EXTERNAL"}]`)
	d.publish("t", "secret")
	d.next("t", "secret")
	d.disconnect()
}

func TestMQTTClientsInTheConsole(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.run("warren plugins enable rabbitmq_mqtt")
	b.device("sensor-7").subscribe("plant/+", 1)
	jar, err := cookiejar.New(nil)
	must(t, err)
	browser, root := &http.Client{Jar: jar}, "http://"+b.broker.address("http")+"/"
	login, err := browser.PostForm(root+"login", url.Values{"user": {"guest"}, "password": {"guest"}})
	must(t, err)
	login.Body.Close()
	for page, phrases := range map[string][]string{
		"connections": {"sensor-7", "MQTT 3-1-1"},
		"queue?vhost=%2F&name=mqtt-subscription-sensor-7qos1": {"amq.topic", "plant.*"},
	} {
		response, err := browser.Get(root + page)
		must(t, err)
		markup, err := io.ReadAll(response.Body)
		response.Body.Close()
		must(t, err)
		for _, phrase := range phrases {
			equal(t, page+" shows "+phrase, strings.Contains(string(markup), phrase), true)
		}
	}
}

// [MQTT-6.0.0-2]
func TestMQTTPacketsNeedNotAlignWithFrames(t *testing.T) {
	b := parallelBox(t)
	page := b.webDevice("page", nil)
	for _, frame := range []string{"\xc0\x00\xc0", "\x00\xc0\x00"} {
		_, err := io.WriteString(page.socket, frame)
		must(t, err)
	}
	for range 3 {
		expectPacket[*packets.Pingresp](page)
	}
}
