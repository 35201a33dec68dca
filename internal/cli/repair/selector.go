package repair

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/admin"
)

// addSelector declares the flags that fill a filter in. None takes an empty
// value for "any", since an unset shell variable would then widen a deletion.
func (t *tool) addSelector(cmd *cobra.Command, f *admin.Filter) {
	flags := cmd.Flags()
	text := func(name, help string, set func(string) error) {
		flags.Func(name, help, func(value string) error {
			if value == "" {
				return errors.New("it is empty; is a shell variable unset?")
			}
			return set(value)
		})
	}
	list := func(name, help string, into *[]string) {
		text(name, help, func(value string) error {
			*into = append(*into, strings.Split(value, ",")...)
			return nil
		})
	}
	single := func(name, help string, into *string) {
		text(name, help, func(value string) error { return once(flags.Changed(name), into, value) })
	}
	list("status", "only these `statuses`: ready, unacknowledged, delayed, parked", &f.Statuses)
	list("id", "only the messages with these `ids`, as browse shows them", &f.IDs)
	single("body", "only messages whose body contains this `text`", &f.Body)
	single("reason", "only messages that last died for this `reason`: rejected, expired, maxlen, delivery_limit", &f.Reason)
	flags.Func("routing-key", "only messages with this routing `key`", func(key string) error { return once(f.RoutingKey != nil, &f.RoutingKey, &key) })
	text("message-id", "only messages with this message_id `property`", func(id string) error { return once(f.MessageID != nil, &f.MessageID, &id) })
	f.Headers = map[string]*string{}
	text("header", "only messages with this header, as `name[=value]`; may be repeated", func(pair string) error {
		name, value, valued := strings.Cut(pair, "=")
		if _, again := f.Headers[name]; again {
			return errRepeated
		}
		if f.Headers[name] = nil; valued {
			f.Headers[name] = &value
		}
		return nil
	})
	flags.BoolVar(&t.exchange, "exchange", false, "the name is that of an exchange that delays messages")
}

var errRepeated = errors.New("it is given twice, and a message must meet every condition; run the command once for each")

func once[T any](again bool, into *T, value T) error {
	if again {
		return errRepeated
	}
	*into = value
	return nil
}
