package ctl

import (
	"net/http"
	"strings"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
)

func vhostCommands() []command {
	vhost := []need{needVHost("{1}", exit.Data)}
	metadata := []option{
		{name: "description", help: "free `text`"},
		{name: "tags", help: "a `list` with commas"},
		{name: "default-queue-type", help: "`type` of the queues that name none"},
	}
	return []command{
		{usage: "add_vhost <vhost>", help: "Create a virtual host, unless it exists", example: "shop --default-queue-type quorum",
			options: metadata, banner: `Adding vhost "{1}" ...`,
			run: func(c *call) error {
				_, err := c.create("/vhosts/{1}", c.vhostMetadata())
				return err
			}},
		{usage: "update_vhost_metadata <vhost>", help: "Change a virtual host's description, tags or default queue type",
			example: "shop --description 'Order flow'", options: metadata, banner: `Updating metadata of vhost "{1}" ...`, needs: vhost,
			run: func(c *call) error { return c.changeVHost(c.vhostMetadata()) }},
		{usage: "set_vhost_tags <vhost> [<tag>...]", help: "Replace a virtual host's tags", example: "shop eu production",
			banner: `Setting tags for virtual host "{1}" ...`, needs: vhost,
			run: func(c *call) error {
				return c.changeVHost(client.Object{"tags": splitList(strings.Join(c.args[1:], ","))})
			}},
		{usage: "delete_vhost <vhost>", help: "Delete a virtual host and all that is in it", example: "shop",
			banner: `Deleting vhost "{1}" ...`, needs: vhost, run: remove("/vhosts/{1}")},
		{usage: "enable_vhost_deletion_protection <vhost>", help: "Keep a virtual host from being deleted", example: "shop",
			banner: `Protecting virtual host "{1}" from deletion ...`, needs: vhost,
			run: func(c *call) error { return c.send(http.MethodPost, "/vhosts/{1}/deletion/protection", nil) }},
		{usage: "disable_vhost_deletion_protection <vhost>", help: "Let a virtual host be deleted again", example: "shop",
			banner: `Removing deletion protection from virtual host "{1}" ...`, needs: vhost, run: remove("/vhosts/{1}/deletion/protection")},
	}
}

// vhostMetadata returns the fields that the flags set.
func (c *call) vhostMetadata() client.Object {
	fields := client.Object{}
	if c.cmd.Flags().Changed("description") {
		fields["description"] = c.lookup("description")
	}
	if c.cmd.Flags().Changed("tags") {
		fields["tags"] = splitList(c.lookup("tags"))
	}
	if c.cmd.Flags().Changed("default-queue-type") {
		fields["default_queue_type"] = c.lookup("default-queue-type")
	}
	return fields
}

// changeVHost keeps the fields that are not among the changes, and creates nothing.
func (c *call) changeVHost(changes client.Object) error {
	var current client.Object
	if err := c.get("/vhosts/{1}", &current); err != nil {
		return err
	}
	for _, field := range []string{"description", "tags", "default_queue_type"} {
		if changes[field] == nil && current[field] != nil {
			changes[field] = current[field]
		}
	}
	return c.put("/vhosts/{1}", changes)
}
