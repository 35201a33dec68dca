// Package record is the vocabulary of the log and the manifest. A record
// states an outcome, never a request: applying it consults no clock, policy or
// binding. Each is a kind byte and then its fields.
//
// The layouts are a released format. Add kinds; change none.
package record

// Record is one change of state.
type Record interface {
	kind() kind
	fields(*codec)
}

type kind uint8

const (
	kindSetting kind = iota + 1
	kindExchange
	kindDeleteExchange
	kindQueue
	kindDeleteQueue
	kindBinding
	kindUnbind
	kindPublish
	kindMove
	kindReturns
	kindCheckpoint
	kindSegment
	kindLane
	kindDeadlines
	kindRetry
	kindEdit
	kindNote
	// From here on they occur only in a cluster.
	kindTransientExchange
	kindTransientQueue
	kindReplica
	kindDelivered
	kindSession
	kindProgress
	kindChannel
	kindConsumer
	kindDeliveries
	kindSettled
	kindTell
)

func (k kind) new() Record {
	switch k {
	case kindSetting:
		return &Setting{}
	case kindExchange:
		return &Exchange{Durable: true}
	case kindDeleteExchange:
		return &DeleteExchange{}
	case kindQueue:
		return &Queue{Durable: true}
	case kindDeleteQueue:
		return &DeleteQueue{}
	case kindBinding:
		return &Binding{}
	case kindUnbind:
		return &Unbind{}
	case kindPublish:
		return &Publish{}
	case kindMove:
		return &Move{}
	case kindReturns:
		return &Returns{}
	case kindCheckpoint:
		return &Checkpoint{}
	case kindSegment:
		return &Segment{}
	case kindLane:
		return &Lane{}
	case kindDeadlines:
		return &Deadlines{}
	case kindRetry:
		return &Retry{}
	case kindEdit:
		return &Edit{}
	case kindNote:
		return &Note{}
	case kindTransientExchange:
		return &Exchange{}
	case kindTransientQueue:
		return &Queue{}
	case kindReplica:
		return &Replica{}
	case kindDelivered:
		return &Delivered{}
	case kindSession:
		return &Session{}
	case kindProgress:
		return &Progress{}
	case kindChannel:
		return &Channel{}
	case kindConsumer:
		return &Consumer{}
	case kindDeliveries:
		return &Deliveries{}
	case kindSettled:
		return &Settled{}
	case kindTell:
		return &Tell{}
	}
	return nil
}
