package cluster

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	dialTimeout = 2 * time.Second
	// keyRounds slow down whoever has seen the public key and guesses at the secret.
	keyRounds = 20_000

	linkBufferBytes = 256 << 10
	maxHelloBytes   = 1 << 20
)

var errOtherSecret = errors.New("its cluster secret is not the same as this node's")

// newTLS has both ends prove the key that the secret gives. The certificate is only its envelope.
func newTLS(secret string) (*tls.Config, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("warren cluster"), keyRounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection asks for more than a chain would
		VerifyConnection: func(s tls.ConnectionState) error {
			if len(s.PeerCertificates) == 0 || !public.Equal(s.PeerCertificates[0].PublicKey) {
				return errOtherSecret
			}
			return nil
		},
	}, err
}

// Purpose says what a link is for. A Host has its own, besides these.
type Purpose string

const (
	forProbe    Purpose = "probe"
	forJoin     Purpose = "join"
	forRaft     Purpose = "raft"
	forSnapshot Purpose = "snapshot"
)

// protocol is the version of all that nodes say to each other. One that changes it must go on speaking this until all can.
const protocol = 1

// Hello is the first thing on a link, from the node that has dialled it.
type Hello struct {
	Protocol int     `json:"protocol"`
	Purpose  Purpose `json:"purpose"`
	Cluster  string  `json:"cluster"`
	Address  string  `json:"address"`
	Name     string  `json:"name"`
}

// Link is an encrypted connection to a node that has the secret.
type Link struct {
	*tls.Conn
	Hello Hello
	raw   *rawConn
}

// rawConn lies under TLS, which would otherwise make a system call for each record.
type rawConn struct {
	net.Conn
	in  io.Reader
	out io.Writer
}

func newRawConn(conn net.Conn) *rawConn { return &rawConn{conn, conn, conn} }

func (c *rawConn) Read(b []byte) (int, error)  { return c.in.Read(b) }
func (c *rawConn) Write(b []byte) (int, error) { return c.out.Write(b) }

// Close does not say goodbye, which could wait behind a write that is stuck.
func (l *Link) Close() error { return l.raw.Close() }

// BulkReader readies the link for a stream to be read, through the result alone.
func (l *Link) BulkReader() *bufio.Reader {
	l.raw.in = bufio.NewReaderSize(l.raw.Conn, linkBufferBytes)
	return bufio.NewReader(l.Conn)
}

// BulkWriter is a link's buffered side.
type BulkWriter struct {
	*bufio.Writer
	encrypted *bufio.Writer
}

// BulkWriter readies the link for a stream to be written, through the result alone.
func (l *Link) BulkWriter() *BulkWriter {
	const recordBytes = 16 << 10
	w := &BulkWriter{bufio.NewWriterSize(l.Conn, recordBytes), bufio.NewWriterSize(l.raw.Conn, linkBufferBytes)}
	l.raw.out = w.encrypted
	return w
}

// Flush sends what has been written.
func (w *BulkWriter) Flush() error {
	if err := w.Writer.Flush(); err != nil {
		return err
	}
	return w.encrypted.Flush()
}

// Send writes a value as JSON, behind its length.
func Send[T any](w io.Writer, value *T) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...))
	}
	return err
}

// Receive reads what Send has written, and no more.
func Receive[T any](r io.Reader, value *T) error {
	var length uint32
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(r, int64(length)))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// Dial opens a link to another node of the cluster.
func (m *Member) Dial(ctx context.Context, address string, purpose Purpose) (*Link, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := m.options.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	raw := newRawConn(conn)
	l := &Link{tls.Client(raw, m.tls), Hello{protocol, purpose, m.clusterID(), m.options.Address, m.options.Name}, raw}
	if err = l.HandshakeContext(ctx); err == nil {
		err = Send(l, &l.Hello)
	}
	if errors.Is(err, errOtherSecret) {
		m.stranger.Store(&address)
		m.complaints.Do(func() {
			m.logger.Error("cannot link to a node; give all the same secret", "node", address, "cause", err)
		})
	} else if last := m.stranger.Load(); err == nil && last != nil && *last == address {
		m.stranger.Store(nil)
	}
	if err != nil {
		_ = l.Close()
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return l, nil
}

// call has a node answer one request, until ctx ends.
func call[Request, Answer any](ctx context.Context, m *Member, address string, purpose Purpose, request *Request) (answer Answer, err error) {
	l, err := m.Dial(ctx, address, purpose)
	if err != nil {
		return answer, err
	}
	defer l.CloseWith(ctx)()
	if err = Send(l, request); err == nil {
		err = Receive(l, &answer)
	}
	return answer, err
}

// CloseWith has the link closed when ctx ends, or when the result is called.
func (l *Link) CloseWith(ctx context.Context) (closeNow func()) {
	stop := context.AfterFunc(ctx, func() { _ = l.Close() })
	return func() {
		stop()
		_ = l.Close()
	}
}

func (m *Member) acceptLinks() {
	for {
		conn, err := m.options.Listener.Accept()
		switch {
		case m.ctx.Err() != nil || errors.Is(err, net.ErrClosed):
			if err == nil {
				_ = conn.Close()
			}
			return
		case err != nil: // out of descriptors, most likely
			sleep(m.ctx, retryInterval)
		default:
			m.workers.Go(func() { m.greet(conn) })
		}
	}
}

func (m *Member) greet(conn net.Conn) {
	raw := newRawConn(conn)
	l := &Link{Conn: tls.Server(raw, m.tls), raw: raw}
	stop := context.AfterFunc(m.ctx, func() { _ = l.Close() })
	_ = l.SetDeadline(time.Now().Add(2 * dialTimeout))
	err := Receive(io.LimitReader(l, maxHelloBytes), &l.Hello)
	if stop(); err == nil && l.Hello.Protocol != protocol {
		err = fmt.Errorf("%s speaks version %d of the cluster's protocol, and this node %d; upgrade the older", l.Hello.Address, l.Hello.Protocol, protocol)
	} else if err == nil && l.Hello.Purpose != forProbe && l.Hello.Cluster != m.clusterID() {
		err = fmt.Errorf("%s belongs to another cluster", l.Hello.Address)
	}
	if err != nil {
		if !gaveUp(err) && m.clusterID() != "" {
			m.complaints.Do(func() {
				m.logger.Warn("refused a link on the cluster's port; if it is from a node, check that they have the same secret", "peer", conn.RemoteAddr().String(), "cause", err)
			})
		}
		_ = l.Close()
		return
	}
	_ = l.SetDeadline(time.Time{})
	serve := map[Purpose]func(*Link){forProbe: m.answerProbe, forJoin: m.answerJoin, forRaft: m.receiveMessages, forSnapshot: m.sendSnapshots}[l.Hello.Purpose]
	if serve == nil {
		m.host.Accept(l)
		return
	}
	defer l.CloseWith(m.ctx)()
	serve(l)
}

// gaveUp tells a node that has stopped dialling from one that was refused.
func gaveUp(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op != "remote error" || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe)
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
