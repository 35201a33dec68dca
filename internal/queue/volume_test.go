package queue

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func (p *player) publishMany(count int) {
	var w words
	for i := range count {
		w.plain = append(w.plain, strconv.Itoa(i))
	}
	p.publish(w)
}

func TestAcknowledgementsInAnyOrder(t *testing.T) {
	const count = 3 * sheetEntries
	p := newPlayer(t)
	p.turn("declare")
	p.publishMany(count)
	p.turn("consume")
	ch := p.channels["c"]
	for done, i := range rand.New(rand.NewPCG(1, 2)).Perm(count) {
		if err := ch.Settle(uint64(i+1), false, Ack, false); err != nil {
			t.Fatal(err)
		}
		if ch.Settle(uint64(i+1), false, Ack, false) == nil {
			t.Fatalf("tag %d was settled twice", i+1)
		}
		left, entries := count-done-1, 0
		for _, s := range ch.unacked.sheets {
			entries += len(s.entries)
		}
		if held := p.queue.Unacknowledged().Messages; held != left || entries > 3*left+minLedgerGaps*len(ch.unacked.sheets) {
			t.Fatalf("%d are held in %d entries, want %d", held, entries, left)
		}
	}
	recorded := 0
	for _, m := range p.Moves {
		recorded += m.Positions.Len()
	}
	if recorded != count {
		t.Errorf("%d of %d acknowledgements are recorded", recorded, count)
	}
}

func TestAcknowledgementsInOrderMakeOneRecord(t *testing.T) {
	p := newPlayer(t)
	p.turn("declare")
	p.publishMany(1000)
	p.turn("consume")
	p.turn("ack 999 multiple=true")
	if len(p.Moves) != 1 || p.Moves[0].Positions.Len() != 1000 {
		t.Errorf("%d records", len(p.Moves))
	}
}

func TestStuckClientIsAssignedLittle(t *testing.T) {
	p := newPlayer(t)
	p.turn("declare")
	p.turn("consume no-ack=true")
	p.publish(words{plain: strings.Fields(strings.Repeat(strings.Repeat("x", 1000)+" ", 1000))})
	for p.Advance() {
	}
	if size := p.outbox.Size(); size == 0 || size > outboxBytes+2000 {
		t.Errorf("%d bytes wait for the client", size)
	}
	if p.finish(); p.queue.Ready().Messages != 0 {
		t.Errorf("%d messages stay once it reads again", p.queue.Ready().Messages)
	}
}

func TestMassExpiryIsSpreadOverTurns(t *testing.T) {
	p := newPlayer(t)
	p.turn("declare x-message-ttl=0")
	p.publishMany(turnBudget + 10)
	if p.finish(); p.queue.Ready().Messages != 10 {
		t.Errorf("%d are left after one turn", p.queue.Ready().Messages)
	}
	if got := p.turn("wait ms=0"); got != "drop 10 expired" {
		t.Errorf("the next turn gives %q", got)
	}
}

func TestRequeuingManyTakesSeveralTurnsAndKeepsTheOrder(t *testing.T) {
	const held, count = 5 * sheetEntries, 6 * sheetEntries
	p := newPlayer(t)
	p.turn("declare")
	p.publishMany(count)
	p.turn("consume prefetch=" + strconv.Itoa(held))
	turns := 0
	p.outcomes = nil
	p.report(p.channels["c"].SettleGradually(0, Return, func() { turns++; p.finish() }))
	if p.finish(); turns < 2 || len(p.outcomes) != held {
		t.Fatalf("%d messages came again, after %d more turns", len(p.outcomes), turns)
	}
	for i, outcome := range p.outcomes {
		if want := "c " + strconv.Itoa(i) + "*"; outcome != want {
			t.Fatalf("got %s, want %s", outcome, want)
		}
	}
}

func TestEveryWaitingConsumerGetsItsTurn(t *testing.T) {
	const consumers = 5 * offerGroup
	for _, limit := range []string{"pause", "qos global=1"} {
		p := newPlayer(t)
		p.turn("declare")
		p.turn(limit)
		for i := range consumers {
			p.turn("consume channel=c prefetch=1 " + strconv.Itoa(i))
		}
		p.publishMany(2 * consumers)
		p.finish()
		p.turn("resume")
		if p.turn("qos global=0"); p.queue.Unacknowledged().Messages != consumers {
			t.Errorf("after %s, %d consumers have a message", limit, p.queue.Unacknowledged().Messages)
		}
	}
}
