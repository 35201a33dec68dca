package ctl

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

// limits are those of one virtual host or user, by name.
type limits map[string]int64

func limitCommands() []command {
	vhost, user := []need{needVHost("{vhost}", exit.Unavailable)}, []need{needUser("{1}")}
	return []command{
		{usage: "set_vhost_limits <definition>", help: "Replace a virtual host's limits", example: `-p shop '{"max-connections": 256, "max-queues": 1024}'`,
			banner: `Setting vhost limits to "{1}" for vhost "{vhost}" ...`, needs: vhost,
			run: func(c *call) error {
				set, err := c.setLimits("/vhost-limits/{vhost}", c.arg(1))
				if err != nil {
					return err
				}
				return c.clearLimits("/vhost-limits/{vhost}", set)
			}},
		{usage: "clear_vhost_limits", help: "Lift a virtual host's limits", example: "-p shop",
			banner: `Clearing vhost "{vhost}" limits ...`, needs: vhost,
			run: func(c *call) error { return c.clearLimits("/vhost-limits/{vhost}", nil) }},
		{usage: "set_user_limits <username> <definition>", help: "Set some of a user's limits", example: `app '{"max-connections": 10, "max-channels": 100}'`,
			banner: `Setting user limits to "{2}" for user "{1}" ...`, needs: user,
			run: func(c *call) error {
				_, err := c.setLimits("/user-limits/{1}", c.arg(2))
				return err
			}},
		{usage: "clear_user_limits <username> <limit>", help: "Lift one of a user's limits, or all", example: "app all",
			banner: `Clearing {2} limits for user "{1}" ...`, needs: user,
			run: func(c *call) error {
				if c.arg(2) == "all" {
					return c.clearLimits("/user-limits/{1}", nil)
				}
				return c.clear("/user-limits/{1}/{2}", user...)
			}},
	}
}

func limitLists() []command {
	global := option{name: "global", help: "list everyone's"}
	return []command{
		{usage: "list_vhost_limits", help: "List the limits of a virtual host, or of all", example: "--global", options: []option{global},
			needs: []need{needVHost("{vhost}", exit.Data)}, run: listLimits("vhost")},
		{usage: "list_user_limits", help: "List the limits of a user, or of all", example: "--user app",
			options: []option{global, {name: "user", initial: "guest", help: "user `name`"}},
			needs:   []need{needUser("{user}")}, run: listLimits("user")},
	}
}

// listLimits lists for a kind of owner, which is also the name of the flag that chooses one.
func listLimits(kind string) func(*call) error {
	return func(c *call) error {
		path := "/" + kind + "-limits"
		if c.isOn("global") {
			c.banner("Listing limits for all " + kind + "s ...")
			return listing{path: path, columns: append(columns(textCell, kind), columns(documentCell, "limits=value")...)}.run(c)
		}
		c.banner("Listing limits for " + kind + ` "{` + kind + `}" ...`)
		current, err := c.limits(path + "/{" + kind + "}")
		if err != nil {
			return err
		}
		if len(current) == 0 && kind == "vhost" {
			return c.value("")
		}
		return c.value(render.Compact(current))
	}
}

func (c *call) limits(path string) (limits, error) {
	var owners []struct{ Value limits }
	if err := c.get(path, &owners); err != nil || len(owners) == 0 {
		return limits{}, err
	}
	return owners[0].Value, nil
}

func (c *call) setLimits(path, definition string) (set limits, err error) {
	if json.Unmarshal([]byte(definition), &set) != nil || set == nil {
		return nil, exit.Unavailable.Errorf(`the limits must be a JSON object of whole numbers, such as '{"max-connections": 10}'`)
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if err := c.put(path+"/"+client.Segment(name), client.Object{"value": set[name]}); err != nil {
			return nil, err
		}
	}
	return set, nil
}

func (c *call) clearLimits(path string, except limits) error {
	current, err := c.limits(path)
	for name := range current {
		if _, kept := except[name]; !kept && err == nil {
			err = c.clear(path + "/" + client.Segment(name))
		}
	}
	return err
}
