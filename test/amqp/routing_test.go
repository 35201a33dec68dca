package amqp_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCoreRoutingByKey(t *testing.T) {
	t.Parallel()
	type keys = []string
	tests := map[string]struct {
		kind, binding string
		match, miss   keys
	}{
		"direct":                   {"direct", "a.b", keys{"a.b"}, keys{"A.B", "a", "a.b.c", ""}},
		"direct has no wildcards":  {"direct", "#", keys{"#"}, keys{"a", ""}},
		"fanout":                   {"fanout", "a", keys{"a", "b", ""}, nil},
		"topic literal":            {"topic", "a.b", keys{"a.b"}, keys{"a", "a.b.", "a.b.c", "a.B", "a.*", "#"}},
		"topic empty binding":      {"topic", "", keys{""}, keys{"a", "."}},
		"topic star":               {"topic", "*", keys{"a", "*"}, keys{"", "a.b", "."}},
		"topic hash":               {"topic", "#", keys{"", "a", "a.b.c", ".."}, nil},
		"topic star in the middle": {"topic", "a.*.c", keys{"a.b.c", "a..c"}, keys{"a.c", "a.b.b.c"}},
		"topic trailing hash":      {"topic", "a.#", keys{"a", "a.", "a.b.c"}, keys{"ab", "b.a", ""}},
		"topic hash in the middle": {"topic", "a.#.z", keys{"a.z", "a.b.c.z", "a.z.z"}, keys{"a", "a.z.b"}},
		"topic empty word":         {"topic", "a..b", keys{"a..b"}, keys{"a.b", "a.x.b", "a...b"}},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			x := c.exchange(tc.kind)
			q := c.boundQueue(x, tc.binding)
			for _, key := range slices.Concat(tc.match, tc.miss) {
				c.publish(x, key, text(key))
			}
			equal(t, "keys routed by "+tc.binding, bodiesOf(c.drain(q)), tc.match)
		})
	}
}

func TestCoreRoutingByHeaders(t *testing.T) {
	t.Parallel()
	type headers = []amqp.Table
	tests := map[string]struct {
		binding     amqp.Table
		match, miss headers
	}{
		"all": {
			binding: amqp.Table{"x-match": "all", "a": "1", "b": "2"},
			match:   headers{{"a": "1", "b": "2"}, {"a": "1", "b": "2", "c": "3"}},
			miss:    headers{{"a": "1"}, {"a": "1", "b": "3"}, nil},
		},
		"any": {
			binding: amqp.Table{"x-match": "any", "a": "1", "b": "2"},
			match:   headers{{"a": "1"}, {"a": "0", "b": "2"}},
			miss:    headers{{"a": "2"}, {"c": "1"}, nil},
		},
		"all is the default and skips x- names": {
			binding: amqp.Table{"a": "1", "b": "2", "x-c": "3"},
			match:   headers{{"a": "1", "b": "2"}, {"a": "1", "b": "2", "x-c": "4"}},
			miss:    headers{{"a": "1", "x-c": "3"}},
		},
		"all-with-x": {
			binding: amqp.Table{"x-match": "all-with-x", "a": "1", "x-b": "2"},
			match:   headers{{"a": "1", "x-b": "2"}},
			miss:    headers{{"a": "1"}, {"a": "1", "x-b": "3"}},
		},
		"any-with-x": {
			binding: amqp.Table{"x-match": "any-with-x", "a": "1", "x-b": "2"},
			match:   headers{{"a": "1"}, {"x-b": "2"}},
			miss:    headers{{"x-b": "3"}, {"x-match": "any-with-x"}},
		},
		"all of nothing matches everything": {
			binding: amqp.Table{"x-match": "all"},
			match:   headers{{"a": "1"}, nil},
		},
		"integers match across widths": {
			binding: amqp.Table{"n": int32(7)},
			match:   headers{{"n": int8(7)}, {"n": uint8(7)}, {"n": int16(7)}, {"n": uint32(7)}, {"n": int64(7)}},
			miss:    headers{{"n": int32(8)}, {"n": "7"}, {"n": 7.0}},
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			x, q := c.exchange("headers"), c.queue(nil)
			c.bind(q, x, "ignored", tc.binding)
			for _, h := range tc.match {
				c.publish(x, "", amqp.Publishing{Headers: h})
				equal(t, fmt.Sprintf("copies for %#v", h), len(c.drain(q)), 1)
			}
			for _, h := range tc.miss {
				c.publish(x, "ignored", amqp.Publishing{Headers: h})
				equal(t, fmt.Sprintf("copies for %#v", h), len(c.drain(q)), 0)
			}
		})
	}
}

func TestCoreInvalidXMatch(t *testing.T) {
	t.Parallel()
	c := connect(t)
	err := c.QueueBind(c.queue(nil), "", c.exchange("headers"), false, amqp.Table{"x-match": "some"})
	c.expectChannelError(err, refused(amqp.PreconditionFailed, queueBind, "x-match"))
}

func TestCoreOneCopyPerQueue(t *testing.T) {
	t.Parallel()
	tests := map[string][]string{
		"fanout": {"a", "b"},
		"topic":  {"a.b", "a.*", "#", "#.#"},
	}
	for kind, bindings := range tests {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			x := c.exchange(kind)
			q1, q2 := c.boundQueue(x, bindings...), c.boundQueue(x, bindings...)
			c.publish(x, "a.b", text("once"))
			c.expectMessages(q1, "once")
			c.expectMessages(q2, "once")
		})
	}
}

// topicMatches is the specification's rule, word by word.
func topicMatches(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return topicMatches(pattern[1:], key) || len(key) > 0 && topicMatches(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && topicMatches(pattern[1:], key[1:])
}

// phrases returns every sequence of up to n of the words.
func phrases(n int, words ...string) [][]string {
	all := [][]string{nil}
	for i := 0; len(all[i]) < n; i++ {
		for _, word := range words {
			all = append(all, append(slices.Clone(all[i]), word))
		}
	}
	return all
}

func TestCoreTopicRoutingOfGeneratedKeys(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("topic")
	patterns, keys := phrases(3, "a", "*", "#"), phrases(4, "a", "b")
	queues := make([]string, len(patterns))
	for i, pattern := range patterns {
		queues[i] = c.boundQueue(x, strings.Join(pattern, "."))
	}
	for _, key := range keys {
		c.publish(x, strings.Join(key, "."), text(strings.Join(key, ".")))
	}
	for i, pattern := range patterns {
		var want []string
		for _, key := range keys {
			if topicMatches(pattern, key) {
				want = append(want, strings.Join(key, "."))
			}
		}
		equal(t, fmt.Sprint("keys routed by ", pattern), bodiesOf(c.drain(queues[i])), want)
	}
}

func TestCoreHeadersBindingWithATableValue(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.exchange("headers"), c.queue(nil)
	c.bind(q, x, "", amqp.Table{"t": amqp.Table{"k": "v"}})
	for body, value := range map[string]any{"same": amqp.Table{"k": "v"}, "other": amqp.Table{"k": "w"}, "text": "v"} {
		c.publish(x, "", amqp.Publishing{Body: []byte(body), Headers: amqp.Table{"t": value}})
	}
	c.expectMessages(q, "same")
}

func TestCoreRouteFollowsChangesOfBindings(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.exchange("direct"), c.queue(nil)
	c.publish(x, "key", text("early"))
	c.bind(q, x, "key", nil)
	c.publish(x, "key", text("bound"))
	must(t, c.QueueUnbind(q, "key", x, nil))
	c.publish(x, "key", text("late"))
	c.expectMessages(q, "bound")
}
