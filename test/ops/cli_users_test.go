package ops

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The usual first three commands on a new broker.
func TestCLICreateAdministrator(t *testing.T) {
	t.Parallel()
	b := reserve(t)
	b.run("rabbitmqctl add_user $u secret")
	b.get("/users/$u").is(`{"tags":[]}`)
	b.run("rabbitmqctl set_user_tags $u administrator")
	b.run("rabbitmqctl set_permissions -p / $u .* .* .*")
	user := b.as(b.user, "secret")
	user.get("/whoami").is(`{"name":"$u","tags":["administrator"]}`)
	b.get("/users/$u/permissions").is(`[{"vhost":"/","configure":".*","write":".*","read":".*"}]`)
	user.vhost = "/"
	user.canConnect()
}

func TestCLIAddExistingUser(t *testing.T) {
	b := parallelBox(t)
	user := b.addUser("")
	b.fails(70, "rabbitmqctl add_user $u other")
	user.canConnect()
}

func TestCLIChangePassword(t *testing.T) {
	b := parallelBox(t)
	user := b.addUser("management")
	b.run("rabbitmqctl change_password $u", "new secret")
	user.cannotConnect(amqp.AccessRefused)
	b.as(b.user, "new secret").get("/whoami").is(`{"tags":["management"]}`)
}

func TestCLIAuthenticateUser(t *testing.T) {
	b := parallelBox(t)
	b.addUser("")
	b.run("rabbitmqctl authenticate_user $u " + password)
	b.fails(65, "rabbitmqctl authenticate_user $u wrong")
}

func TestCLIDeleteUser(t *testing.T) {
	b := parallelBox(t)
	user := b.addUser("")
	b.run("rabbitmqctl delete_user $u")
	b.absent("/users/$u")
	user.cannotConnect(amqp.AccessRefused)
}

func TestCLIListUsers(t *testing.T) {
	b := parallelBox(t)
	b.addUser("management,policymaker")
	b.run("rabbitmqctl list_users").below("user | tags").hasRow("$u | [management, policymaker]")
}

func TestCLIListPermissions(t *testing.T) {
	b := parallelBox(t)
	b.addUser("")
	b.permit(`^own\.`, "", ".*")
	b.run("rabbitmqctl -q list_permissions -p $v").below("user | configure | write | read").
		rows(`$u | ^own\. |  | .*`, b.login+" | .* | .* | .*")
}

func TestCLIPasswordsFromStandardInput(t *testing.T) {
	b := parallelBox(t)
	b.fails(65, "rabbitmqctl add_user $u").says("no password")
	b.runWithInput("\ufeff spaced out \r\n", "rabbitmqctl add_user $u").exits(0)
	b.run("rabbitmqctl authenticate_user $u", " spaced out ")
	b.runWithInput("other", "rabbitmqctl change_password $u").exits(0)
	b.runWithInput("other\n", "rabbitmqctl authenticate_user $u").exits(0)
	b.runWithInput("\xff\xfea\x00\n\x00", "rabbitmqctl change_password $u").exits(65).says("UTF-16")
	b.run("rabbitmqctl clear_password $u")
	b.fails(65, "rabbitmqctl authenticate_user $u other")
}

func TestCLIHashedPasswords(t *testing.T) {
	b := parallelBox(t)
	for _, algorithm := range []string{"sha256", "sha512"} {
		hashed := b.run("rabbitmqctl hash_password hunter2 --hashing-algorithm " + algorithm).omits("hunter2").lines()
		b.run("rabbitmqctl add_user --pre-hashed-password $u", hashed[len(hashed)-1])
		b.run("rabbitmqctl authenticate_user $u hunter2")
		b.run("rabbitmqctl delete_user $u")
	}
	b.run("rabbitmqctl delete_user $u") // as in RabbitMQ, a second time succeeds
}

func TestCLIPermissions(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.run("rabbitmqctl add_vhost a/{1}")
	b.run("rabbitmqctl add_user $u secret")
	b.run("rabbitmqctl set_permissions_globally $u a b c")
	b.run("rabbitmqctl -s list_user_permissions $u").rows("/ | a | b | c", "a/{1} | a | b | c")
	b.run("rabbitmqctl clear_permissions $u")
	b.run("rabbitmqctl clear_permissions $u")
	b.run("rabbitmqctl -s list_user_permissions $u").rows("a/{1} | a | b | c")

	b.run("rabbitmqctl set_topic_permissions $u amq.topic ^a ^b")
	b.run("rabbitmqctl set_topic_permissions $u events ^c ^d")
	b.run("rabbitmqctl clear_topic_permissions $u events")
	b.run("rabbitmqctl list_topic_permissions").below("user | exchange | write | read").rows("$u | amq.topic | ^a | ^b")
	b.run("rabbitmqctl clear_topic_permissions $u")
	b.run("rabbitmqctl -q list_user_topic_permissions $u").rows()
}

func TestCLILimits(t *testing.T) {
	b := parallelBox(t)
	b.addUser("")
	b.run(`rabbitmqctl set_vhost_limits -p $v {"max-connections":5}`)
	b.run(`rabbitmqctl set_vhost_limits -p $v {"max-queues":10}`)
	b.run("rabbitmqctl -q list_vhost_limits -p $v").rows(`{"max-queues":10}`)
	b.run("rabbitmqctl list_vhost_limits --global").below("vhost | limits").hasRow(`$v | {"max-queues":10}`)
	b.run("rabbitmqctl clear_vhost_limits -p $v")
	b.run("rabbitmqctl -q list_vhost_limits -p $v").rows("")

	b.run(`rabbitmqctl set_user_limits $u {"max-connections":5,"max-channels":3}`)
	b.run("rabbitmqctl clear_user_limits $u max-connections")
	b.run("rabbitmqctl -q list_user_limits --user $u").rows(`{"max-channels":3}`)
	b.run("rabbitmqctl clear_user_limits $u all")
	b.run("rabbitmqctl -q list_user_limits --user $u").rows(`{}`)
}

func TestCLICloseConnections(t *testing.T) {
	b := parallelBox(t)
	user := b.addUser("")
	for _, closeIt := range []func(){
		func() {
			for _, line := range b.run("rabbitmqctl -s list_connections pid user").lines() {
				if words := strings.Fields(line); words[1] == b.user {
					b.run("rabbitmqctl close_connection", words[0], "be gone")
				}
			}
		},
		func() { b.run("rabbitmqctl close_all_user_connections $u", "be gone") },
		func() { b.run("rabbitmqctl close_all_connections -p $v", "be gone").says("Closed 1 connections") },
	} {
		closed := user.dial().NotifyClose(make(chan *amqp.Error, 1))
		closeIt()
		if err := receive(t, "close", closed); !strings.Contains(err.Reason, "be gone") {
			t.Errorf("closed with %v", err)
		}
		b.await("/vhosts/$v/connections", `[]`)
	}
}

func TestCLIUsageErrorsDoNotQuotePasswords(t *testing.T) {
	b := parallelBox(t)
	for line, code := range map[string]int{
		"rabbitmqctl add_user $u -Xhunter2": 64, "rabbitmqctl change_password $u --hunter2": 64,
		"rabbitmqadmin declare user name=$u password=my hunter2": 1,
	} {
		if o := b.fails(code, line); strings.Contains(o.stdout+o.stderr, "hunter2") {
			t.Error(o)
		}
	}
	b.run("rabbitmqctl add_user $u -- -Xhunter2")
	b.as(b.user, "-Xhunter2").cannotConnect(530) // it logs in, but has no vhost
}
