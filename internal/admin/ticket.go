package admin

import (
	"bytes"
	"context"
	"net/netip"
	"slices"

	"github.com/warren/warren/internal/catalog"
)

// Ticket stands for a login, so that a session need not keep the password.
type Ticket struct{ user *catalog.User }

// IssueTicket is Login for someone who will come back.
func (a *Admin) IssueTicket(ctx context.Context, name, password string, from netip.Addr) (Ticket, error) {
	// Read first, so that a change of password during the login voids the ticket.
	user := catalog.Find(a.catalog, &catalog.User{Name: name})
	if _, err := a.Login(ctx, name, password, from); err != nil {
		return Ticket{}, err
	}
	if user == nil {
		return Ticket{}, refusal(Unavailable, "the user was created just now; try again")
	}
	return Ticket{user}, nil
}

// Redeem returns a ticket's actor, as long as the user has the same password and tags and may log in from there.
func (a *Admin) Redeem(t Ticket, from netip.Addr) (*Actor, error) {
	user, err := a.broker.Admit(t.user.Name, from)
	if err != nil || !bytes.Equal(user.PasswordHash, t.user.PasswordHash) || !slices.Equal(user.Tags, t.user.Tags) {
		return nil, refusal(Denied, "the login no longer holds; log in again")
	}
	return &Actor{admin: a, name: user.Name, tags: user.Tags}, nil
}
