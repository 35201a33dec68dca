package queue

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/warren/warren/internal/wire"
)

// The queue types. Both run on the same engine; the type only sets defaults.
const (
	Classic = "classic"
	Quorum  = "quorum"
)

// The types of the hidden queues in which others keep what they must remember. These names are stored.
const (
	IDsOfQueue       = "ids-of-queue"
	IDsOfExchange    = "ids-of-exchange"
	DelaysOfExchange = "delays-of-exchange"
)

// Unlimited is the value of a limit that is not set.
const Unlimited = math.MaxInt64

// Overflow is what a full queue does with a publish.
type Overflow uint8

// The overflow modes.
const (
	DropHead Overflow = iota
	RejectPublish
	RejectPublishDLX
)

// Options are a queue's arguments and policies, decoded.
type Options struct {
	MessageTTLMillis, ExpiresMillis int64
	MaxLength, MaxLengthBytes       int64
	Overflow                        Overflow
	MaxPriority                     uint8

	DeadLetters        bool
	DeadLetterExchange string
	RekeysDeadLetters  bool
	DeadLetterKey      string
	AtLeastOnce        bool // a dead letter that no queue takes is parked

	DeliveryLimit         int64
	SingleActiveConsumer  bool
	ConsumerTimeoutMillis int64 // 0 leaves it to the broker's setting

	Retry         Retry
	Deduplication Deduplication
}

// precedence says which of an argument and a policy holds when both are set.
type precedence uint8

const (
	argumentWins precedence = iota
	lowerWins
)

// argument is one row of the table that validation, equivalence, policies and
// the reference page all read.
type argument struct {
	name     string
	policy   string // its key in a policy, if it has one
	exchange bool   // exchanges take it too, and a policy may also spell it as the argument
	operator bool   // an operator policy may set it too
	merge    precedence
	ignored  bool // a redeclare may differ in it
	values   string
	help     string
	set      func(*Options, wire.Value) error
}

const (
	typeArgument            = "x-queue-type"
	consumerTimeoutArgument = "x-consumer-timeout"
	retryTypeArgument       = "x-delayed-retry-type"
	deadLetterKeyArgument   = "x-dead-letter-routing-key"

	quorumDeliveryLimit = 20
	noEffect            = "Accepted, with no effect: "
)

var arguments = []argument{
	{name: typeArgument, ignored: true, values: "`classic`, `quorum`",
		help: "A quorum queue stores every message whatever its delivery mode, counts deliveries, and has two priorities. `stream` is refused.",
		set:  func(_ *Options, v wire.Value) error { return checkType(v) }},
	{name: "x-message-ttl", policy: "message-ttl", operator: true, merge: lowerWins, values: "milliseconds, 0 or more",
		help: "How long a message may wait. With 0 it reaches only a consumer that is waiting.",
		set:  integer(0, Unlimited, func(o *Options, n int64) { o.MessageTTLMillis = n })},
	{name: "x-expires", policy: "expires", operator: true, merge: lowerWins, values: "milliseconds, 1 or more",
		help: "Deletes the queue after this long with no consumer, declare or `basic.get`.",
		set:  integer(1, Unlimited, func(o *Options, n int64) { o.ExpiresMillis = n })},
	{name: "x-max-length", policy: "max-length", operator: true, merge: lowerWins, values: "0 or more",
		help: "Most ready messages to keep.",
		set:  integer(0, Unlimited, func(o *Options, n int64) { o.MaxLength = n })},
	{name: "x-max-length-bytes", policy: "max-length-bytes", operator: true, merge: lowerWins, values: "0 or more",
		help: "Most bytes in the bodies of ready messages.",
		set:  integer(0, Unlimited, func(o *Options, n int64) { o.MaxLengthBytes = n })},
	{name: "x-overflow", policy: "overflow", operator: true, values: "`drop-head`, `reject-publish`, `reject-publish-dlx`",
		help: "What a full queue does: drop its oldest message of the lowest priority, nack the publish, or nack and dead-letter it.",
		set:  oneOf(func(o *Options, i int) { o.Overflow = Overflow(i) }, "drop-head", "reject-publish", "reject-publish-dlx")},
	{name: "x-max-priority", values: "0 to 255",
		help: "Delivers higher priorities first. A priority above this counts as this.",
		set:  integer(0, math.MaxUint8, func(o *Options, n int64) { o.MaxPriority = uint8(n) })},
	{name: "x-dead-letter-exchange", policy: "dead-letter-exchange", values: "an exchange",
		help: "Where messages go that are rejected, expire, overflow or pass the delivery limit.",
		set:  shortText(func(o *Options, s string) { o.DeadLetters, o.DeadLetterExchange = true, s })},
	{name: deadLetterKeyArgument, policy: "dead-letter-routing-key", values: "a routing key",
		help: "Replaces the routing keys of dead letters.",
		set:  shortText(func(o *Options, s string) { o.RekeysDeadLetters, o.DeadLetterKey = true, s })},
	{name: "x-dead-letter-strategy", policy: "dead-letter-strategy", values: "`at-most-once`, `at-least-once`",
		help: "The move is atomic either way. `at-least-once` also parks a dead letter that no queue takes.",
		set:  oneOf(func(o *Options, i int) { o.AtLeastOnce = i == 1 }, "at-most-once", "at-least-once")},
	{name: "x-delivery-limit", policy: "delivery-limit", operator: true, merge: lowerWins, values: "0 or more; negative for no limit",
		help: "How often a message may be requeued. The default is 20 on a quorum queue, and no limit on a classic one.",
		set: integer(math.MinInt64, Unlimited, func(o *Options, n int64) {
			if o.DeliveryLimit = n; n < 0 {
				o.DeliveryLimit = Unlimited
			}
		})},
	{name: "x-single-active-consumer", values: "a boolean",
		help: "Delivers to one consumer at a time: the oldest of the highest priority.",
		set:  boolean(func(o *Options, b bool) { o.SingleActiveConsumer = b })},
	{name: consumerTimeoutArgument, policy: "consumer-timeout", merge: lowerWins, ignored: true, values: "milliseconds; 0 for the setting's",
		help: "How long a delivery may stay unacknowledged, in place of the setting `consumer_timeout`. `basic.consume` takes it too.",
		set:  integer(0, Unlimited, func(o *Options, n int64) { o.ConsumerTimeoutMillis = n })},
	{name: retryTypeArgument, policy: "delayed-retry-type", values: "`disabled`, `failed`, `returned`, `all`",
		help: "Which requeued messages wait before they are ready again: those of `basic.reject` or a lost consumer, those of `basic.nack`, or both.",
		set:  oneOf(func(o *Options, i int) { o.Retry.OnFailed, o.Retry.OnReturned = i&1 != 0, i&2 != 0 }, "disabled", "failed", "returned", "all")},
	{name: "x-delayed-retry-min", policy: "delayed-retry-min", values: "milliseconds, 1 or more",
		help: "The first wait. The nth is n times as long, unless there is a multiplier.",
		set:  integer(1, Unlimited, func(o *Options, n int64) { o.Retry.MinMillis = n })},
	{name: "x-delayed-retry-max", policy: "delayed-retry-max", values: "milliseconds, 1 or more",
		help: "The longest wait.",
		set:  integer(1, Unlimited, func(o *Options, n int64) { o.Retry.MaxMillis = n })},
	{name: "x-delayed-retry-multiplier", policy: "delayed-retry-multiplier", values: "a number, 1 or more",
		help: "Makes each wait this many times as long as the one before.", set: setMultiplier},
	{name: "x-message-deduplication", policy: "message-deduplication", exchange: true, values: "a boolean",
		help: "Confirms and drops a message whose id has been seen.",
		set:  boolean(func(o *Options, b bool) { o.Deduplication.Enabled = b })},
	{name: "x-deduplication-key", policy: "deduplication-key", exchange: true, values: "`header`, `message_id`",
		help: "Where the id is: in the header `x-deduplication-header`, or in the property `message_id`.",
		set:  oneOf(func(o *Options, i int) { o.Deduplication.ByMessageID = i == 1 }, "header", "message_id")},
	{name: "x-cache-ttl", policy: "cache-ttl", exchange: true, values: "milliseconds, 1 or more",
		help: "Remembers an id for this long, whether or not its message has been consumed.",
		set:  integer(1, Unlimited, func(o *Options, n int64) { o.Deduplication.TTLMillis = n })},
	{name: "x-cache-size", policy: "cache-size", exchange: true, values: "1 or more",
		help: "Remembers this many of the latest ids. With neither this nor `x-cache-ttl`, an id lasts while its message is in the queue.",
		set:  integer(1, Unlimited, func(o *Options, n int64) { o.Deduplication.Size = n })},

	{name: "x-queue-mode", policy: "queue-mode", values: "`default`, `lazy`",
		help: noEffect + "every queue moves its backlog to disk.", set: oneOf(nil, "default", "lazy")},
	{name: "x-queue-version", policy: "queue-version", operator: true, values: "1, 2",
		help: noEffect + "there is one storage format.", set: integer(1, 2, nil)},
	{name: "x-max-in-memory-length", policy: "max-in-memory-length", operator: true, merge: lowerWins, values: "0 or more",
		help: noEffect + "memory is bounded for the whole broker.", set: integer(0, Unlimited, nil)},
	{name: "x-max-in-memory-bytes", policy: "max-in-memory-bytes", operator: true, merge: lowerWins, values: "0 or more",
		help: noEffect + "memory is bounded for the whole broker.", set: integer(0, Unlimited, nil)},
	{name: "x-quorum-initial-group-size", values: "1 or more",
		help: noEffect + "queues are not placed one by one.", set: integer(1, Unlimited, nil)},
	{name: "x-quorum-target-group-size", policy: "target-group-size", operator: true, ignored: true, values: "1 or more",
		help: noEffect + "queues are not placed one by one.", set: integer(1, Unlimited, nil)},
	{name: "x-queue-leader-locator", policy: "queue-leader-locator", values: "`client-local`, `balanced`, `random`, `least-leaders`",
		help: noEffect + "queues are not placed one by one.", set: oneOf(nil, "client-local", "balanced", "random", "least-leaders")},
	{name: "x-queue-master-locator", policy: "queue-master-locator", values: "a string",
		help: noEffect + "queues are not placed one by one.", set: shortText(nil)},
}

func argumentNamed(name string) *argument {
	if at := slices.IndexFunc(arguments, func(a argument) bool { return a.name == name }); at >= 0 {
		return &arguments[at]
	}
	return nil
}

func checkType(v wire.Value) error {
	switch name, ok := v.Text(); {
	case !ok:
		return unacceptableType(v)
	case name == "stream":
		return errors.New("unsupported queue type 'stream': Warren has classic and quorum queues, and no streams")
	case name != Classic && name != Quorum && name != "undefined":
		return fmt.Errorf("unsupported queue type '%s'", name)
	}
	return nil
}

func setMultiplier(o *Options, v wire.Value) error {
	factor, ok := v.Float()
	if n, isInteger := v.Int(); isInteger {
		factor, ok = float64(n), true
	}
	if !ok || !(factor >= 1) {
		return fmt.Errorf("expected a number of 1 or more, got the %s '%v'", v.TypeName(), v)
	}
	o.Retry.Multiplier = factor
	return nil
}

// inPolicy returns the argument's value in a policy.
func (a *argument) inPolicy(policy wire.Table) (wire.Value, bool) {
	if value, ok := policy.Get(a.policy); ok || !a.exchange {
		return value, ok && a.policy != ""
	}
	return policy.Get(a.name)
}

// The setters below word their errors as RabbitMQ does. A nil store only checks.

func notAnInteger(v wire.Value) error { return fmt.Errorf(`"expected integer, got %s"`, v.TypeName()) }

func unacceptableType(v wire.Value) error { return fmt.Errorf("{unacceptable_type,%s}", v.TypeName()) }

func integer(least, most int64, store func(*Options, int64)) func(*Options, wire.Value) error {
	return func(o *Options, v wire.Value) error {
		switch n, ok := v.Int(); {
		case !ok:
			return notAnInteger(v)
		case n < least && n < 0:
			return fmt.Errorf("{value_negative,%d}", n)
		case n < least:
			return fmt.Errorf("{value_zero,%d}", n)
		case n > most:
			return fmt.Errorf("{max_value_exceeded,%d}", n)
		case store != nil:
			store(o, n)
		}
		return nil
	}
}

func shortText(store func(*Options, string)) func(*Options, wire.Value) error {
	return func(o *Options, v wire.Value) error {
		switch s, ok := v.Text(); {
		case !ok:
			return unacceptableType(v)
		case len(s) > math.MaxUint8:
			return fmt.Errorf("%d bytes long, and the limit is %d", len(s), math.MaxUint8)
		case store != nil:
			store(o, s)
		}
		return nil
	}
}

func oneOf(store func(*Options, int), choices ...string) func(*Options, wire.Value) error {
	return func(o *Options, v wire.Value) error {
		s, ok := v.Text()
		switch at := slices.Index(choices, s); {
		case !ok:
			return unacceptableType(v)
		case at < 0:
			return fmt.Errorf("'%s' is not one of %v", s, choices)
		case store != nil:
			store(o, at)
		}
		return nil
	}
}

func boolean(store func(*Options, bool)) func(*Options, wire.Value) error {
	return func(o *Options, v wire.Value) error {
		b, ok := v.Bool()
		if !ok {
			return unacceptableType(v)
		}
		store(o, b)
		return nil
	}
}
