package ctl

import (
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

func trafficCommands() []command {
	queue := func(code exit.Code) []need {
		return []need{{"/queues/{vhost}/{1}", "No queue '{1}' was found in vhost '{vhost}'", code}}
	}
	return []command{
		{usage: "purge_queue <queue>", help: "Delete a queue's ready messages", example: "-p shop jobs",
			banner: "Purging queue '{1}' in vhost '{vhost}' ...", needs: queue(exit.Data), run: remove("/queues/{vhost}/{1}/contents")},
		{usage: "delete_queue <queue>", help: "Delete a queue", example: "jobs --if-empty",
			options: []option{
				{name: "if-empty", short: "e", help: "only if it has no messages"},
				{name: "if-unused", short: "u", help: "only if it has no consumers"},
			},
			banner: "Deleting queue '{1}' on vhost '{vhost}' ...", needs: queue(exit.Usage), run: deleteQueue},
		{usage: "close_connection <connection> <explanation>", help: "Close a connection, by its pid or name in list_connections",
			example: "'10.0.0.7:51234 -> 10.0.0.1:5672' 'stuck consumer'", banner: "Closing connection {1}, reason: {2}...",
			run: func(c *call) error {
				c.args[0] = nameOfPID(c.arg(1))
				err := c.close("/connections/{1}", c.arg(2))
				if client.Refused(err, http.StatusNotFound) {
					return exit.Unavailable.Errorf("there is no connection '%s'; `list_connections pid name` shows them", c.arg(1))
				}
				return err
			}},
		{usage: "close_all_user_connections <username> <explanation>", help: "Close a user's connections", example: "app 'new password'",
			banner: "Closing connections of user {1}, reason: {2}...",
			run:    func(c *call) error { return ignoreMissing(c.close("/connections/username/{1}", c.arg(2))) }},
		{usage: "close_all_connections <explanation>", help: "Close the connections of a virtual host, or all", example: "--global maintenance",
			options: []option{
				{name: "global", help: "in every virtual host"},
				{name: "limit", initial: "0", help: "close at most this `number`; 0 is all"},
				{name: "per-connection-delay", initial: "0", help: "`milliseconds` to wait after each"},
			},
			timeoutSeconds: noTimeout, run: closeAll},
	}
}

func ignoreMissing(err error) error {
	if client.Refused(err, http.StatusNotFound) {
		return nil
	}
	return err
}

func deleteQueue(c *call) error {
	query := url.Values{"if-empty": {c.lookup("if-empty")}, "if-unused": {c.lookup("if-unused")}}
	header, err := c.do(client.Request{Method: http.MethodDelete, Path: "/queues/{vhost}/{1}?" + query.Encode()}, nil)
	if err != nil {
		return err
	}
	return c.say("Queue was successfully deleted with %s ready messages", header.Get("X-Message-Count"))
}

func (c *call) close(path, reason string) error {
	_, err := c.do(client.Request{Method: http.MethodDelete, Path: path, Header: http.Header{"X-Reason": {render.Line(reason)}}}, nil)
	return err
}

func closeAll(c *call) error {
	limit, badLimit := strconv.ParseUint(c.lookup("limit"), 10, 31)
	delayMillis, badDelay := strconv.ParseUint(c.lookup("per-connection-delay"), 10, 31)
	if badLimit != nil || badDelay != nil {
		return misuse(c.cmd, "--limit and --per-connection-delay must be whole numbers")
	}
	path := "/connections"
	if c.isOn("global") {
		c.banner("Closing all connections to node {node} (across all vhosts), reason: {1}...")
	} else {
		c.banner("Closing all connections in vhost {vhost}, reason: {1}...")
		path = "/vhosts/{vhost}/connections"
	}
	var connections []struct{ Name string }
	if err := ignoreMissing(c.get(path+"?columns=name", &connections)); err != nil {
		return err
	}
	if limit > 0 {
		connections = connections[:min(int(limit), len(connections))]
	}
	for _, connection := range connections {
		if err := ignoreMissing(c.close("/connections/"+client.Segment(connection.Name), c.arg(1))); err != nil {
			return err
		}
		c.pause(time.Duration(delayMillis) * time.Millisecond)
	}
	return c.say("Closed %d connections", len(connections))
}
