package rabbitmqadmin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/warren/warren/internal/cli/client"
)

func operations() []operation {
	return slices.Concat(lists(), objects(), messaging(), []operation{
		{spellings: "purge queue, queues purge", help: "Delete a queue's ready messages", params: "name!", example: "name=jobs",
			method: http.MethodDelete, path: "/queues/{vhost}/{name}/contents", done: "queue purged"},
		{spellings: "close connection, connections close", help: "Close a connection", params: "name! idempotently:switch",
			method: http.MethodDelete, path: "/connections/{name}", done: "connection closed"},
		{spellings: "close user_connections, connections close_of_user", help: "Close a user's connections", params: "username! idempotently:switch",
			method: http.MethodDelete, path: "/connections/username/{username}", done: "connections closed"},
		{spellings: "export, definitions export, export definitions", help: "Write the definitions to a file or standard output",
			params: "file=- stdout:switch", example: "definitions.json", run: exportDefinitions},
		{spellings: "definitions export_from_vhost", help: "Write one virtual host's definitions", params: "file=- stdout:switch",
			path: "/definitions/{vhost}", run: exportDefinitions},
		{spellings: "import, definitions import, import definitions", help: "Apply the definitions in a file or on standard input",
			params: "file=- stdin:switch", example: "definitions.json", run: importDefinitions},
		{spellings: "definitions import_into_vhost", help: "Apply definitions to one virtual host", params: "file=- stdin:switch",
			path: "/definitions/{vhost}", run: importDefinitions},
		{spellings: "vhosts enable_deletion_protection", help: "Protect a virtual host from deletion", params: "name!",
			method: http.MethodPost, path: "/vhosts/{name}/deletion/protection"},
		{spellings: "vhosts disable_deletion_protection", help: "Let a virtual host be deleted", params: "name!",
			method: http.MethodDelete, path: "/vhosts/{name}/deletion/protection"},
		{spellings: "rebalance queues, queues rebalance", help: "Spread the queues over the nodes", method: http.MethodPost, path: "/rebalance/queues"},
		{spellings: "feature_flags enable", help: "Enable a feature flag", params: "name!", method: http.MethodPut, path: "/feature-flags/{name}/enable"},
		{spellings: "feature_flags enable_all", help: "Confirm that the feature flags are enabled, as they always are",
			method: http.MethodGet, path: "/feature-flags"},
		healthCheck("local_alarms", "", "local-alarms"),
		healthCheck("cluster_wide_alarms", "", "alarms"),
		healthCheck("node_is_quorum_critical", "", "node-is-quorum-critical"),
		healthCheck("port_listener", "port:int!", "port-listener/{port}"),
		healthCheck("protocol_listener", "protocol!", "protocol-listener/{protocol}"),
	})
}

func healthCheck(name, params, path string) operation {
	return operation{spellings: "health_check " + name, help: "Run the health check " + name, params: params,
		method: http.MethodGet, path: "/health/checks/" + path,
		run: func(c *call) error {
			c.v2 = true
			if err := c.send(nil); err != nil {
				return fmt.Errorf("health check failed: %w", err)
			}
			c.say("health check passed")
			return nil
		}}
}

// A kind is something that can be declared and deleted.
type kind struct {
	noun, group string // v1's word, and v2's
	path        string
	key         string // the parameters that name one
	params      string // the others
	example     string
	declare     func(*call) error
}

func objects() (all []operation) {
	const (
		lifetime = "durable:bool=true auto_delete:bool=false arguments:json={}"
		policy   = "pattern! definition:json! priority:int=0 apply-to"
	)
	for _, k := range []kind{
		{"queue", "queues", "/queues/{vhost}/{name}", "name!", "type|queue_type " + lifetime, "name=jobs type=quorum", declareQueue},
		{"exchange", "exchanges", "/exchanges/{vhost}/{name}", "name!", "type=direct internal:bool=false " + lifetime, "name=logs type=fanout", nil},
		{"vhost", "vhosts", "/vhosts/{name}", "name!", "description tags default_queue_type tracing:switch", "name=shop", nil},
		{"user", "users", "/users/{name}", "name!", "password password_hash hashing_algorithm tags", "name=app password=secret tags=management", declareUser},
		{"permission", "permissions", "/permissions/{vhost}/{user}", "user!", "configure! write! read!", "vhost=/ user=app 'configure=.*' 'write=.*' 'read=.*'", nil},
		{"policy", "policies", "/policies/{vhost}/{name}", "name!", policy, `name=short pattern=^jobs 'definition={"max-length":1000}'`, nil},
		{"operator_policy", "operator_policies", "/operator-policies/{vhost}/{name}", "name!", policy, `name=cap pattern=. 'definition={"max-length":1000}'`, nil},
		{"parameter", "parameters", "/parameters/{component}/{vhost}/{name}", "component! name!", "value:json!", "", nil},
		{"global_parameter", "global_parameters", "/global-parameters/{name}", "name!", "value:json!", `name=region 'value="eu"'`, nil},
		{"vhost_limit", "vhost_limits", "/vhost-limits/{vhost}/{name}", "name!", "value:int!", "vhost=shop name=max-queues value=100", nil},
		{"user_limit", "user_limits", "/user-limits/{user}/{name}", "user|username! name!", "value:int!", "user=app name=max-connections value=10", nil},
	} {
		declare, remove := "declare "+k.noun+", "+k.group+" declare", "delete "+k.noun+", "+k.group+" delete"
		switch k.noun {
		case "permission":
			declare, remove = declare+", declare permissions", remove+", delete permissions"
		case "parameter", "global_parameter":
			declare, remove = declare+", "+k.group+" set", remove+", "+k.group+" clear"
		}
		name := strings.ReplaceAll(k.noun, "_", " ")
		all = append(all,
			operation{spellings: declare, help: "Declare the " + name, params: k.key + " " + k.params, example: k.example,
				method: http.MethodPut, path: k.path, done: k.noun + " declared", run: k.declare},
			operation{spellings: remove, help: "Delete the " + name, params: k.key + " idempotently:switch",
				method: http.MethodDelete, path: k.path, done: k.noun + " deleted"})
	}
	const (
		binding = "source! destination! destination_type=queue routing_key arguments:json={}"
		between = "/bindings/{vhost}/e/{source}/{to}/{destination}"
	)
	return append(all,
		operation{spellings: "declare binding, bindings declare, exchanges bind", help: "Bind a queue or an exchange to an exchange", params: binding,
			example: "source=logs destination=jobs routing_key=error", method: http.MethodPost, path: between, done: "binding declared",
			run: func(c *call) error {
				if err := c.chooseDestination(); err != nil {
					return err
				}
				return c.send(nil)
			}},
		operation{spellings: "delete binding, bindings delete, exchanges unbind", help: "Delete a binding", params: binding + " properties_key idempotently:switch",
			example: "source=logs destination=jobs routing_key=error", method: http.MethodGet, path: between, done: "binding deleted", run: deleteBinding})
}

func declareQueue(c *call) error {
	arguments, ok := c.fields["arguments"].(client.Object)
	if !ok {
		return errors.New("arguments must be a JSON object")
	}
	if queueType := c.take("type"); queueType != "" {
		arguments["x-queue-type"] = queueType
	}
	return c.send(nil)
}

func declareUser(c *call) error {
	if c.fields["password"] == nil && c.fields["password_hash"] == nil {
		return errors.New("one of password and password_hash is required")
	}
	c.fields["tags"] = c.lookup("tags")
	if algorithm := strings.ToLower(c.lookup("hashing_algorithm")); strings.HasPrefix(algorithm, "sha") { // as v2 names them
		c.fields["hashing_algorithm"] = "rabbit_password_hashing_" + algorithm
	}
	return c.send(nil)
}

func (c *call) chooseDestination() error {
	destination := c.take("destination_type")
	if destination != "queue" && destination != "exchange" {
		return errors.New("destination_type must be queue or exchange")
	}
	c.path = strings.Replace(c.path, "{to}", destination[:1], 1)
	return nil
}

// deleteBinding takes v1's properties_key, or else finds that by the routing key and arguments.
func deleteBinding(c *call) error {
	if err := c.chooseDestination(); err != nil {
		return err
	}
	idempotent := c.fields["idempotently"]
	if c.fields["properties_key"] == nil {
		var bindings []client.Object
		if err := c.send(&bindings); err != nil {
			return err
		}
		i := slices.IndexFunc(bindings, func(b client.Object) bool {
			return b["routing_key"] == c.lookup("routing_key") && reflect.DeepEqual(b["arguments"], c.fields["arguments"])
		})
		if i < 0 && idempotent == true {
			return nil
		} else if i < 0 {
			return errors.New("no binding between them has that routing key and those arguments; `list bindings` shows them")
		}
		c.fields["properties_key"] = bindings[i]["properties_key"]
	}
	c.method, c.path, c.fields["idempotently"] = http.MethodDelete, c.path+"/{properties_key}", idempotent
	return c.send(nil)
}

// definitions returns the API's path and the file. In v1, --vhost narrows them to one virtual host.
func (c *call) definitions() (path, file string, err error) {
	path, file = cmp.Or(c.path, "/definitions"), c.lookup("file")
	if !c.v2 && c.vhost != "" {
		path = "/definitions/{vhost}"
	}
	if len(c.words) > 0 {
		file = c.words[0]
	}
	path, err = client.Path(path, c.lookup)
	return path, file, err
}

func exportDefinitions(c *call) error {
	path, file, err := c.definitions()
	if err != nil {
		return err
	}
	if file != "-" {
		c.done = `Exported definitions to "` + file + `"`
	}
	return c.broker.Export(c.ctx, path, file, c.cmd.OutOrStdout())
}

func importDefinitions(c *call) error {
	path, file, err := c.definitions()
	if err != nil {
		return err
	}
	c.done = `Imported definitions from "` + file + `"`
	return c.broker.Import(c.ctx, path, file, c.cmd.InOrStdin())
}
