package ctl

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
)

// maxPasswordBytes bounds what is read of standard input.
const maxPasswordBytes = 64 << 10

func userCommands() []command {
	user := []need{needUser("{1}")}
	both := []need{needUser("{1}"), needVHost("{vhost}", exit.Unavailable)}
	return []command{
		{usage: "add_user <username> [<password>]", help: "Create a user; a password that is left out is read from standard input",
			example: "app < password.txt", banner: `Adding user "{1}" ...`, timeoutSeconds: noTimeout, run: withPassword(2, addUser),
			options: []option{{name: "pre-hashed-password", help: "the password is a hash from hash_password"}}},
		{usage: "change_password <username> [<password>]", help: "Change a user's password", example: "app",
			banner: `Changing password for user "{1}" ...`, timeoutSeconds: noTimeout, needs: user,
			run: withPassword(2, func(c *call, password string) error { return c.changeUser(client.Object{"password": password}) })},
		{usage: "clear_password <username>", help: "Keep a user from logging in with a password", example: "app",
			banner: `Clearing password for user "{1}" ...`, needs: user,
			run: func(c *call) error { return c.changeUser(client.Object{"password_hash": ""}) }},
		{usage: "authenticate_user <username> [<password>]", help: "Try a user's password", example: "app",
			banner: `Authenticating user "{1}" ...`, timeoutSeconds: noTimeout, run: withPassword(2, authenticate)},
		{usage: "hash_password [<password>]", help: "Hash a password for a definitions file; needs no broker", example: "< password.txt",
			options: []option{{name: "hashing-algorithm", initial: "sha256", help: "`name`: sha256, sha512 or pbkdf2"}},
			banner:  "Will hash password", timeoutSeconds: noTimeout, run: withPassword(1, hashPassword)},
		{usage: "delete_user <username>", help: "Delete a user, and close its connections", example: "guest",
			banner: `Deleting user "{1}" ...`, run: func(c *call) error { return c.clear("/users/{1}") }},
		{usage: "set_user_tags <username> [<tag>...]", help: "Replace a user's tags", example: "ops administrator", needs: user, run: setUserTags,
			words: []string{"administrator", "monitoring", "policymaker", "management", "impersonator"}},
		{usage: "set_permissions <username> <configure> <write> <read>", help: "Let a user into a virtual host",
			example: `-p shop app '^app\.' '.*' '.*'`, banner: `Setting permissions for user "{1}" in vhost "{vhost}" ...`, needs: both,
			run: func(c *call) error { return c.permit("{vhost}") }},
		{usage: "set_permissions_globally <username> <configure> <write> <read>", help: "Let a user into every virtual host",
			example: `ops '.*' '.*' '.*'`, banner: `Setting permissions for user "{1}" in all virtual hosts ...`, needs: user, run: permitEverywhere},
		{usage: "clear_permissions <username>", help: "Shut a user out of a virtual host", example: "-p shop app",
			banner: `Clearing permissions for user "{1}" in vhost "{vhost}" ...`,
			run:    func(c *call) error { return c.clear("/permissions/{vhost}/{1}", both...) }},
		{usage: "set_topic_permissions <username> <exchange> <write> <read>", help: "Limit a user's routing keys on a topic exchange",
			example: `app amq.topic '^eu\.' '.*'`, banner: `Setting topic permissions on "{2}" for user "{1}" in vhost "{vhost}" ...`, needs: both,
			run: func(c *call) error {
				return c.put("/topic-permissions/{vhost}/{1}", client.Object{"exchange": c.arg(2), "write": c.arg(3), "read": c.arg(4)})
			}},
		{usage: "clear_topic_permissions <username> [<exchange>]", help: "Lift a user's topic permissions", example: "app amq.topic",
			banner: `Clearing topic permissions for user "{1}" in vhost "{vhost}" ...`,
			run: func(c *call) error {
				if len(c.args) == 2 {
					return c.clear("/topic-permissions/{vhost}/{1}/{2}", both...)
				}
				return c.clear("/topic-permissions/{vhost}/{1}", both...)
			}},
	}
}

// withPassword gives a command the password at a position among its arguments, or else the one on standard input.
func withPassword(position int, run func(c *call, password string) error) func(*call) error {
	return func(c *call) error {
		if position <= len(c.args) {
			return run(c, c.arg(position))
		}
		password, err := c.readPassword()
		if err != nil {
			return exit.Data.Errorf("cannot read the password: %w", err)
		} else if password == "" {
			return exit.Data.Errorf("no password was given, as an argument or on standard input")
		}
		return run(c, password)
	}
}

func (c *call) readPassword() (string, error) {
	if file, ok := c.cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return c.promptForPassword(file)
	}
	line, err := bufio.NewReaderSize(c.cmd.InOrStdin(), maxPasswordBytes).ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return "", fmt.Errorf("it is longer than %d bytes", maxPasswordBytes)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	password := strings.TrimRight(strings.TrimPrefix(string(line), "\ufeff"), "\r\n")
	if strings.Contains(password, "\x00") {
		return "", errors.New("it is in UTF-16 or is not text; save it in UTF-8")
	}
	return password, nil
}

// promptForPassword uses raw mode, in which Ctrl-C ends the prompt and the terminal gets its echo back.
func (c *call) promptForPassword(terminal *os.File) (password string, err error) {
	state, err := term.MakeRaw(int(terminal.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(int(terminal.Fd()), state)) }()
	return term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{terminal, c.cmd.ErrOrStderr()}, "").ReadPassword("Password: ")
}

func addUser(c *call, password string) error {
	field := "password"
	if c.isOn("pre-hashed-password") {
		field = "password_hash"
	}
	taken, err := c.create("/users/{1}", client.Object{field: password, "tags": []string{}})
	if taken {
		return exit.Software.Errorf(`User "%s" already exists`, c.arg(1))
	} else if err != nil {
		return err
	}
	c.banner("Done. The user can reach no virtual host until set_permissions lets it in.")
	return nil
}

func (c *call) changeUser(changes client.Object) error {
	return c.send(http.MethodPatch, "/warren/users/{1}", changes)
}

func setUserTags(c *call) error {
	tags := splitList(strings.Join(c.args[1:], ","))
	if c.chatty() {
		c.line(`Setting tags for user "%s" to [%s] ...`, c.arg(1), strings.Join(tags, ", "))
	}
	return c.changeUser(client.Object{"tags": tags})
}

func authenticate(c *call, password string) error {
	var answer struct{ Authenticated bool }
	login := client.Object{"username": c.arg(1), "password": password}
	if _, err := c.do(client.Request{Method: http.MethodPost, Path: "/warren/authenticate", Body: login}, &answer); err != nil {
		return err
	}
	if !answer.Authenticated {
		return exit.Data.Errorf(`failed to authenticate user "%s": invalid credentials`, c.arg(1))
	}
	return c.say("Success")
}

func hashPassword(c *call, password string) error {
	for _, algorithm := range []string{broker.SHA256, broker.SHA512, broker.PBKDF2} {
		if strings.HasSuffix("_"+algorithm, "_"+c.lookup("hashing-algorithm")) {
			return c.value(base64.StdEncoding.EncodeToString(broker.HashPassword(algorithm, password)))
		}
	}
	return misuse(c.cmd, "the hashing algorithm must be sha256, sha512 or pbkdf2")
}

func (c *call) permit(vhostSegment string) error {
	return c.put("/permissions/"+vhostSegment+"/{1}", client.Object{"configure": c.arg(2), "write": c.arg(3), "read": c.arg(4)})
}

func permitEverywhere(c *call) error {
	var vhosts []struct{ Name string }
	if err := c.get("/vhosts?columns=name", &vhosts); err != nil {
		return err
	}
	for _, vhost := range vhosts {
		if err := c.permit(client.Segment(vhost.Name)); err != nil {
			return err
		}
	}
	return nil
}
