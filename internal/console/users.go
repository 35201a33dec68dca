package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/internal/admin"
)

func userRoutes() map[string]route {
	return map[string]route{
		"users": {"Users", showUsers, actions{"create": createUser}},
		"user":  {"Users", showUser, withGrants(actions{"update": updateUser, "delete": deleteUser})},
	}
}

// tagFields offers a box for each role's tag, and a line for any others.
func tagFields(tags []string) []field {
	others, boxes := slices.Clone(tags), []field{}
	for role, allows := range [...]string{
		admin.Management: "Uses the console and the API.", admin.Policymaker: "Also sets policies.",
		admin.Monitoring: "Sees all clients and nodes.", admin.Administrator: "Manages everything.",
	} {
		tag := admin.Role(role).String()
		boxes = append(boxes, checkbox(tag, tag, slices.Contains(tags, tag)).hint(allows))
		others = slices.DeleteFunc(others, func(other string) bool { return other == tag })
	}
	return append([]field{input("tags", "Other tags", strings.Join(others, ", "))}, boxes...)
}

func (r *request) tags() (tags admin.Tags) {
	for role := range admin.Administrator + 1 {
		if r.checked(role.String()) {
			tags = append(tags, role.String())
		}
	}
	return append(tags, strings.FieldsFunc(r.field("tags"), func(c rune) bool { return c == ',' || c == ' ' })...)
}

func passwordFields(label, hint string) []field {
	return []field{input("password", label, "").as("password").hint(hint), input("again", label+" again", "").as("password")}
}

// password returns nil if none was typed.
func (r *request) password() (*string, error) {
	if r.field("password") != r.field("again") {
		return nil, invalid("the two passwords differ")
	}
	return when(r.field("password") != "", new(r.field("password"))), nil
}

func showUsers(r *request) (*page, error) {
	users, denied := r.actor.Users()
	permissions, err := r.actor.Permissions("", "")
	if err := cmp.Or(denied, err); err != nil {
		return nil, err
	}
	vhosts := map[string][]string{}
	for _, p := range permissions {
		vhosts[p.User] = append(vhosts[p.User], p.VHost)
	}
	type row = admin.User
	name := func(u *row) string { return u.Name }
	list := listing[row]{text: name, columns: []column[row]{
		words("Name", name).as(func(u *row) cell {
			return named("user", "", u.Name).with(labels(when(u.PasswordHash == "", "no password"))...)
		}),
		shown("Tags", func(u *row) cell { return text(strings.Join(u.Tags, ", ")) }),
		shown("Virtual hosts", func(u *row) cell {
			if len(vhosts[u.Name]) == 0 {
				return cell{Text: "no access", Tone: warning}
			}
			return text(shorten(strings.Join(vhosts[u.Name], ", "), previewRunes))
		}),
	}}
	fields := append([]field{input("name", "Name", "").needed()}, passwordFields("Password", "Leave it empty for a certificate’s user.")...)
	fields = append(fields, tagFields(nil)...)
	return (&page{Title: "Users"}).add(r.fold("New user", "create", "Create user", fields...), list.of(r, users)), nil
}

func createUser(r *request) error {
	password, err := r.password()
	if err == nil {
		_, err = r.actor.PutUser(r.field("name"), admin.UserSettings{Password: password, Tags: new(r.tags())}, admin.CreateOnly)
	}
	return r.done(err, pageOf("user", "", r.field("name")), "Created the user. Grant a permission to let it into a virtual host.")
}

func showUser(r *request) (*page, error) {
	u, err := r.actor.User(r.name())
	if err != nil {
		return nil, err
	}
	grants, err := r.grants("", u.Name)
	fields := append(passwordFields("New password", "Leave it empty to keep the old."), tagFields(u.Tags)...)
	fields = append(fields, when(u.PasswordHash != "", checkbox("no-password", "Remove the password", false)))
	update := r.form("Password and tags", "update", "Save", fields...)
	update.Hint = "A change logs the user out of the console."
	p := &page{Title: u.Name, Badges: labels(u.Tags...), Buttons: []cell{destroyer("Delete", r.action("delete"))}}
	return p.add(grants...).add(update), err
}

func updateUser(r *request) error {
	password, err := r.password()
	if err == nil {
		err = r.actor.UpdateUser(r.name(), admin.UserSettings{Password: cmp.Or(password, when(r.checked("no-password"), new(""))), Tags: new(r.tags())})
	}
	return r.done(err, r.here(), "Saved the user.")
}

func deleteUser(r *request) error {
	if !r.confirmed() {
		permissions, gone := r.actor.Permissions("", r.name())
		connections, err := r.actor.ConnectionsOf(r.name(), admin.Ranges{})
		return cmp.Or[error](gone, err, &question{
			title: "Delete the user " + quoted(r.name()) + "?", answer: "Delete the user",
			consequence: "This removes the user with " + counted(len(permissions), "permission") + ", and closes " + counted(len(connections), "connection") + "." +
				when(r.name() == r.actor.Identity().Name, " It is your own, so you will be logged out."),
		})
	}
	return r.done(r.actor.DeleteUser(r.name()), "users", "Deleted the user "+quoted(r.name())+".")
}
