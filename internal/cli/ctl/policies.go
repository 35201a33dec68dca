package ctl

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/cli/repair"
)

func policyCommands() []command {
	vhost := needVHost("{vhost}", exit.Unavailable)
	absent := func(path string) need { return need{path, "Parameter does not exist", exit.Unavailable} }
	dryRun := option{name: "dry-run", help: "only say which queues would change, and how many messages would go"}
	policy := []option{
		dryRun,
		{name: "priority", initial: "0", help: "the highest `number` wins among the policies that match"},
		{name: "apply-to", initial: "all", help: "`kind`: all, exchanges, queues, classic_queues or quorum_queues"},
	}
	const (
		policies   = "/policies/{vhost}/{1}"
		overrides  = "/operator-policies/{vhost}/{1}"
		parameters = "/parameters/{1}/{vhost}/{2}"
		globals    = "/global-parameters/{1}"
	)
	format := option{name: "format", initial: "json", help: "`format` of the file, which must be json"}
	return []command{
		{usage: "set_policy <name> <pattern> <definition>", help: "Create or replace a policy", options: policy, needs: []need{vhost},
			example: `--apply-to queues short '^jobs\.' '{"max-length": 1000}'`, run: setPolicy(policies),
			banner: `Setting policy "{1}" for pattern "{2}" to "{3}" with priority "{priority}" for vhost "{vhost}" ...`},
		{usage: "clear_policy <name>", help: "Delete a policy", example: "short", options: []option{dryRun},
			banner: `Clearing policy "{1}" on vhost "{vhost}" ...`, needs: []need{vhost, absent(policies)}, run: clearPolicy(policies)},
		{usage: "set_operator_policy <name> <pattern> <definition>", help: "Create or replace an operator policy", options: policy, needs: []need{vhost},
			example: `--apply-to queues cap '.*' '{"max-length": 1000000}'`, run: setPolicy(overrides),
			banner: `Setting operator policy override "{1}" for pattern "{2}" to "{3}" with priority "{priority}" for vhost "{vhost}" ...`},
		{usage: "clear_operator_policy <name>", help: "Delete an operator policy", example: "cap", options: []option{dryRun},
			banner: `Clearing operator policy "{1}" on vhost "{vhost}" ...`, needs: []need{vhost, absent(overrides)}, run: clearPolicy(overrides)},
		{usage: "set_parameter <component> <name> <value>", help: "Set a runtime parameter", example: `vhost-limits limits '{"max-queues": 100}'`,
			// Not the value, as RabbitMQ has it: that is often a URI with a password.
			banner: `Setting runtime parameter "{2}" for component "{1}" in vhost "{vhost}" ...`, needs: []need{vhost}, run: setParameter(parameters, 3)},
		{usage: "clear_parameter <component> <name>", help: "Delete a runtime parameter", example: "vhost-limits limits",
			banner: `Clearing runtime parameter "{2}" for component "{1}" on vhost "{vhost}" ...`, needs: []need{vhost, absent(parameters)}, run: remove(parameters)},
		{usage: "set_global_parameter <name> <value>", help: "Set a global parameter", example: `region '"eu"'`,
			banner: `Setting global runtime parameter "{1}" to "{2}" ...`, run: setParameter(globals, 2)},
		{usage: "clear_global_parameter <name>", help: "Delete a global parameter", example: "region",
			banner: `Clearing global runtime parameter "{1}" ...`, needs: []need{absent(globals)}, run: remove(globals)},
		{usage: "export_definitions <file>", help: "Write users, vhosts, policies and topology to a file, or to - for standard output",
			example: "definitions.json", options: []option{format}, timeoutSeconds: noTimeout, run: exportDefinitions},
		{usage: "import_definitions [<file>]", help: "Apply a definitions file, or standard input, whole or not at all", example: "definitions.json",
			options:        []option{format, {name: "skip-if-unchanged", help: "accepted: an import leaves what is unchanged alone"}},
			timeoutSeconds: noTimeout, run: importDefinitions},
	}
}

// document returns an argument that is JSON.
func (c *call) document(position int) (value json.RawMessage, err error) {
	if err := json.Unmarshal([]byte(c.arg(position)), &value); err != nil {
		return nil, exit.Unavailable.Errorf("Could not parse JSON document: %w; put it in single quotes, so that the shell keeps its double ones", err)
	}
	return value, nil
}

func setPolicy(path string) func(*call) error {
	return func(c *call) error {
		priority, err := strconv.Atoi(c.lookup("priority"))
		if err != nil {
			return misuse(c.cmd, "--priority must be a whole number")
		}
		definition, err := c.document(3)
		if err != nil {
			return err
		}
		policy := client.Object{"pattern": c.arg(2), "definition": definition, "priority": priority, "apply-to": c.lookup("apply-to")}
		return c.changePolicy(client.Request{Method: http.MethodPut, Path: path, Body: policy})
	}
}

func clearPolicy(path string) func(*call) error {
	return func(c *call) error { return c.changePolicy(client.Request{Method: http.MethodDelete, Path: path}) }
}

func (c *call) changePolicy(r client.Request) error {
	var preview admin.Preview
	trial := r
	trial.Path = "/warren/dry-run" + r.Path
	_, err := c.do(trial, &preview)
	if !c.isOn("dry-run") { // the change itself reports a bad policy
		if err = c.send(r.Method, r.Path, r.Body); err == nil {
			repair.PrintLosses(c.cmd.ErrOrStderr(), preview)
		}
		return err
	}
	if err != nil {
		return err
	}
	if c.formatter == "json" {
		return render.JSON(c.cmd.OutOrStdout(), preview, "")
	}
	repair.PrintDryRun(c.cmd.OutOrStdout(), preview)
	return nil
}

func setParameter(path string, position int) func(*call) error {
	return func(c *call) error {
		value, err := c.document(position)
		if err != nil {
			return err
		}
		return c.send(http.MethodPut, path, client.Object{"value": value})
	}
}

func (c *call) checkDefinitionsFormat() error {
	if c.lookup("format") != "json" {
		return exit.Data.Errorf("Warren reads and writes definitions only as JSON; leave out --format")
	}
	return nil
}

func exportDefinitions(c *call) error {
	if err := c.checkDefinitionsFormat(); err != nil {
		return err
	}
	if c.arg(1) != "-" {
		c.banner(`Exporting definitions in JSON to a file at "{1}" ...`)
	}
	return c.broker.Export(c.ctx, "/definitions", c.arg(1), c.cmd.OutOrStdout())
}

func importDefinitions(c *call) error {
	if err := c.checkDefinitionsFormat(); err != nil {
		return err
	}
	file := cmp.Or(c.arg(1), "-")
	if file == "-" {
		c.banner("Importing definitions in JSON from standard input ...")
	} else {
		c.banner(`Importing definitions in JSON from a file at "{1}" ...`)
	}
	if err := c.broker.Import(c.ctx, "/definitions", file, c.cmd.InOrStdin()); err != nil {
		return err
	}
	c.banner("Successfully imported the definitions.")
	return nil
}
