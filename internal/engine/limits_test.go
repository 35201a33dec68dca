package engine_test

import (
	"strings"
	"testing"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/vfs"
)

func TestAUsersLimitsSpanItsConnectionsAndAreGivenBack(t *testing.T) {
	b := storedOpen(t, vfs.NewMem())
	storedMust(t, b.broker.Define(engine.Definitions{Settings: []catalog.Setting{
		&catalog.User{Name: "limited", Limits: catalog.Limits{catalog.MaxConnections: 2, catalog.MaxChannels: 2}},
		&catalog.User{Name: "free"},
		&catalog.Permission{VHost: "/", User: "limited"}, &catalog.Permission{VHost: "/", User: "free"},
	}}))
	connect := func(user string) (*broker.Client, error) {
		return b.broker.Connect(broker.Connection{VHost: "/", User: user}, &rig{})
	}
	enter := func(user string) (*broker.Client, *broker.Channel) {
		t.Helper()
		c, err := connect(user)
		storedMust(t, err)
		ch, err := c.OpenChannel(1)
		storedMust(t, err)
		return c, ch
	}
	wantFull := func(c *broker.Client) {
		t.Helper()
		if _, err := connect("limited"); err == nil || !strings.Contains(err.Error(), "user connection limit (2) is reached") {
			t.Errorf("a third connection gets %v", err)
		}
		if _, err := c.OpenChannel(9); err == nil || !strings.Contains(err.Error(), "maximum allowed user limit of (2)") {
			t.Errorf("a third channel gets %v", err)
		}
	}

	first, ch := enter("limited")
	defer first.Close()
	second, _ := enter("limited")
	wantFull(first)
	other, _ := enter("free")
	defer other.Close()

	ch.Close()
	_, err := first.OpenChannel(2)
	storedMust(t, err)
	second.Close() // with its channel still open
	third, _ := enter("limited")
	defer third.Close()
	wantFull(third)
}
