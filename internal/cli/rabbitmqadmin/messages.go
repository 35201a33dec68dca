package rabbitmqadmin

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/render"
)

func messaging() []operation {
	return []operation{
		{spellings: "publish, publish message", help: "Publish a message; without a payload, standard input is the body",
			params: "exchange routing_key payload payload_file payload_encoding=string properties:json={}", example: "routing_key=jobs payload=hello",
			method: http.MethodPost, path: "/exchanges/{vhost}/{exchange}/publish", run: publish},
		{spellings: "get, get messages", help: "Fetch messages, and by default put them back",
			params: "queue! count:int=1 ackmode|ack_mode=ack_requeue_true encoding=auto payload_file", example: "queue=jobs count=5",
			method: http.MethodPost, path: "/queues/{vhost}/{queue}/get", run: get},
	}
}

func publish(c *call) (err error) {
	if c.fields["routing_key"] == nil && c.fields["exchange"] == nil {
		return errors.New(`mandatory argument "routing_key" is required`)
	}
	c.fields["exchange"], c.fields["routing_key"] = cmp.Or(c.lookup("exchange"), "amq.default"), c.lookup("routing_key")
	if file := c.take("payload_file"); c.fields["payload"] == nil {
		var body []byte
		if file == "" || file == "-" {
			body, err = io.ReadAll(c.cmd.InOrStdin())
		} else {
			body, err = os.ReadFile(file)
		}
		if err != nil {
			return err
		}
		c.fields["payload"], c.fields["payload_encoding"] = base64.StdEncoding.EncodeToString(body), "base64"
	}
	var answer struct{ Routed bool }
	if err := c.send(&answer); err != nil {
		return err
	}
	c.say("%s", map[bool]string{true: "Message published", false: "Message published but NOT routed"}[answer.Routed])
	return nil
}

func get(c *call) error {
	name := c.take("payload_file")
	if name == "" {
		var messages []client.Object
		if err := c.send(&messages); err != nil {
			return err
		}
		return c.print(messages, nil)
	}
	if c.lookup("count") != "1" {
		return errors.New("payload_file takes one message; leave out count")
	}
	// The file is opened first, so that a message is not taken and then dropped.
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(c.getInto(file), file.Close())
}

func (c *call) getInto(file *os.File) error {
	var messages []client.Object
	c.fields["encoding"] = "base64"
	if err := c.send(&messages); err != nil {
		return err
	}
	for _, message := range messages {
		body, err := base64.StdEncoding.DecodeString(render.Text(message["payload"]))
		if err == nil {
			err = os.WriteFile(file.Name(), body, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return c.print(messages, []string{"routing_key", "exchange", "message_count", "payload_bytes", "redelivered"})
}
