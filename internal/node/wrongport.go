package node

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/wire"
)

// speech is a protocol, as far as a client's first bytes tell.
type speech string

const (
	speechAMQP speech = "AMQP"
	speechHTTP speech = "HTTP"
	speechTLS  speech = "TLS"
)

func recognize(first []byte) (_ speech, known bool) {
	begins := func(prefix string) bool { return bytes.HasPrefix(first, []byte(prefix)) }
	switch {
	case begins("AMQP"):
		return speechAMQP, true
	case begins("\x16\x03"): // a handshake record
		return speechTLS, true
	}
	return speechHTTP, slices.ContainsFunc([]string{"GET ", "PUT ", "POST ", "HEAD ", "DELETE ", "OPTIONS "}, begins)
}

// advice names the ports where a client would be understood.
func (ls *listeners) advice(spoken speech) string {
	uses := map[speech]map[string]string{
		speechAMQP: {protocolAMQP: "amqp://", protocolAMQPS: "amqps://"},
		speechHTTP: {
			protocolHTTP: "the management API (http://)", protocolHTTPS: "the management API (https://)",
			protocolMetrics: "metrics (http://)", protocolSecureMetrics: "metrics (https://)",
			protocolWebMQTT: "MQTT over WebSocket (ws://)", protocolSecureWebMQTT: "MQTT over WebSocket (wss://)",
		},
		speechTLS: {
			protocolAMQPS: "amqps://", protocolHTTPS: "the management API (https://)", protocolSecureMetrics: "metrics (https://)",
			protocolMQTTS: "mqtts://", protocolSecureWebMQTT: "MQTT over WebSocket (wss://)",
		},
	}[spoken]
	var ports []string
	for _, l := range ls.all() {
		if use, ok := uses[l.protocol]; ok {
			ports = append(ports, fmt.Sprintf("port %d for %s", socket.AddrPort(l.Addr()).Port(), use))
		}
	}
	if len(ports) > 0 {
		return "use " + strings.Join(slices.Compact(ports), ", or ")
	}
	return map[speech]string{
		speechAMQP: "no port does; set listeners.tcp.default",
		speechHTTP: "no port does; run `warren plugins enable rabbitmq_management`",
		speechTLS:  "no port does; connect without TLS, or set listeners.ssl.default and ssl_options",
	}[spoken]
}

// redirect deals with a client whose first bytes a listener cannot use. If they
// are another protocol's, it names the right port in the log and, where that
// protocol has a way, to the client, and reports true. The caller then hangs up.
func (ls *listeners) redirect(conn net.Conn, first []byte) bool {
	spoken, known := recognize(first)
	if !known {
		return false
	}
	plainly := ""
	if e, ok := conn.(*expecting); ok && e.want == speechTLS {
		plainly = " without TLS"
	}
	text := fmt.Sprintf("port %d does not speak %s%s: %s", socket.AddrPort(conn.LocalAddr()).Port(), spoken, plainly, ls.advice(spoken))
	ls.complain("a client has the wrong port", conn, text)

	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write(answer(spoken, text))
	// Closing with bytes unread would reset the connection, and the answer might be lost.
	if half, ok := conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_, _ = io.CopyN(io.Discard, conn, 1<<20)
	}
	return true
}

func (ls *listeners) complain(text string, conn net.Conn, cause string) {
	ls.complaints.Do(func() { ls.logger.Warn(text, "peer", conn.RemoteAddr().String(), "cause", cause) })
}

func answer(spoken speech, text string) []byte {
	switch spoken {
	case speechAMQP:
		return wire.AppendMethod(nil, 0, &wire.ConnectionClose{ReplyCode: wire.NotAllowed, ReplyText: wire.Errorf(wire.NotAllowed, "%s", text).Error()})
	case speechHTTP:
		return fmt.Appendf(nil, "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
			len(text)+1, text)
	}
	return nil // a TLS alert has no room for words
}

// expecting is a connection that ends at its first read if that brings another protocol than the wanted one.
type expecting struct {
	net.Conn
	want      speech
	listeners *listeners
	begun     bool
}

func (e *expecting) Read(b []byte) (int, error) {
	n, err := e.Conn.Read(b)
	if e.begun {
		return n, err
	}
	e.begun = true
	if spoken, _ := recognize(b[:n]); spoken != e.want && e.listeners.redirect(e, b[:n]) {
		_ = e.Close()
		return 0, io.EOF
	}
	return n, err
}

// CloseWrite lets net/http, too, end a connection without resetting it.
func (e *expecting) CloseWrite() error {
	if half, ok := e.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
