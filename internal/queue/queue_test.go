package queue

import "testing"

func playAll(t *testing.T, scripts map[string]string) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) { play(t, script) })
	}
}

func TestOrder(t *testing.T) {
	playAll(t, map[string]string{
		"requeued messages keep their places": `
			declare
			publish a b c d
			consume prefetch=3  => c a, c b, c c
			cancel
			requeue c a
			consume x           => x a*, x c*, x d
			close c             => x b*`,
		"recover and multiple": `
			declare
			publish a b c
			consume             => c a, c b, c c
			ack b multiple=true
			recover             => c c*
			count               => 0 ready, 1 held, 0 parked`,
		"purge spares what is held": `
			declare
			publish a b c
			get                 => got a
			purge               => 2
			get                 => empty
			requeue a
			publish d
			consume             => c a*, c d`,
		"priorities are capped": `
			declare x-max-priority=5
			publish low
			publish five priority=5
			publish nine priority=9
			publish two priority=2
			consume             => c five, c nine, c two, c low`,
		"priorities need the argument": `
			declare
			publish a
			publish b priority=9
			consume             => c a, c b`,
		"a quorum queue starves neither level": `
			declare x-queue-type=quorum
			publish a b priority=4
			publish V W X Y Z priority=5
			consume             => c V, c W, c a, c X, c Y, c b, c Z`,
		"a hold keeps back all behind it": `
			declare
			publish a
			publish b hold=true
			publish c
			consume             => c a
			get                 => pending
			release             => c b, c c`,
	})
}

func TestConsumers(t *testing.T) {
	playAll(t, map[string]string{
		"round robin skips the full": `
			declare
			consume x prefetch=1
			consume y
			consume z no-ack=true
			publish a b c d e   => x a, y b, z c, y d, z e
			ack a
			count               => 0 ready, 2 held, 0 parked`,
		"global prefetch is shared and can change": `
			declare
			qos global=2
			consume x channel=c
			consume y channel=c
			publish a b c d e   => x a, y b
			get                 => got c
			cancel y channel=c
			qos global=1
			ack a
			ack b               => x d
			qos global=0        => x e`,
		"pause": `
			declare
			consume
			pause
			publish a
			resume              => c a`,
		"lower priorities get the overflow": `
			declare
			consume low
			consume high x-priority=5 prefetch=1
			publish a b         => high a, low b
			ack a
			publish c           => high c`,
		"exclusive": `
			declare
			consume x exclusive=true
			consume y           => ACCESS_REFUSED - queue 'q' in vhost '/' in exclusive use
			cancel x
			consume y
			consume y           => NOT_ALLOWED - attempt to reuse consumer tag 'y'`,
		"single active consumer fails over in order": `
			declare x-single-active-consumer=true
			consume x prefetch=2
			consume y
			publish a b c       => x a, x b
			close x             => y a*, y b*, y c`,
		"an outranked single consumer first settles": `
			declare x-single-active-consumer=true
			consume x
			publish a           => x a
			consume y x-priority=1
			publish b
			ack a               => y b
			cancel y
			publish c           => x c`,
		"delete cancels, and late acks do no harm": `
			declare
			consume
			publish a           => c a
			delete              => cancel c
			ack a`,
		"auto-delete waits for the last": `
			declare auto-delete=true
			consume x
			consume y
			cancel x
			cancel y            => abandoned`,
	})
}

func TestSettlement(t *testing.T) {
	playAll(t, map[string]string{
		"a tag is settled once": `
			declare
			publish a b
			consume             => c a, c b
			reject b            => drop 1 rejected
			ack b               => PRECONDITION_FAILED - unknown delivery tag 2`,
		"transactions": `
			declare
			publish a b c
			consume prefetch=2  => c a, c b
			ack a tx=true
			rollback
			ack a tx=true
			requeue b tx=true
			commit              => c b*, c c`,
		"past the delivery limit it leaves at the requeue": `
			declare x-delivery-limit=1 x-dead-letter-exchange=dead
			publish a
			consume             => c a
			requeue a           => c a*1
			cancel
			requeue a           => delivery_limit a`,
		"with nowhere to go it is parked": `
			declare x-delivery-limit=0
			publish a
			consume             => c a
			requeue a
			count               => 0 ready, 0 held, 1 parked
			purge               => 0
			count               => 0 ready, 0 held, 0 parked`,
		"a timeout takes back only the slow consumer's": `
			declare x-consumer-timeout=1000
			consume slow channel=c x-consumer-timeout=500
			consume quick channel=c
			publish a b         => slow a, quick b
			wait ms=499
			wait ms=1           => cancel slow, quick a*
			ack a b
			wait ms=5000`,
		"a late ack is ignored": `
			declare x-consumer-timeout=500
			consume
			publish a           => c a
			wait ms=500         => cancel c
			ack a
			count               => 1 ready, 0 held, 0 parked`,
		"a client that cannot be cancelled loses its channel": `
			declare x-consumer-timeout=500
			consume irrevocable=true
			publish a           => c a
			wait ms=500         => channel fails
			get x               => got a*`,
	})
}

func TestExpiry(t *testing.T) {
	playAll(t, map[string]string{
		"the lower time to live holds": `
			declare x-message-ttl=100 x-dead-letter-exchange=dead
			publish a ttl=50
			publish b ttl=5000
			wait ms=49
			wait ms=1           => expired a
			wait ms=50          => expired b`,
		"zero reaches only a waiting consumer": `
			declare x-message-ttl=0
			consume prefetch=1
			publish a b         => c a, drop 1 expired`,
		"it is armed again behind a message without one": `
			declare
			publish a
			publish b ttl=100
			get no-ack=true     => got a
			wait ms=100         => drop 1 expired`,
		"a held message expires when it comes back": `
			declare x-message-ttl=100
			consume
			publish a           => c a
			wait ms=200
			requeue a           => drop 1 expired`,
		"a policy applies to what is there": `
			declare x-message-ttl=134217728000
			publish a
			wait ms=60
			policy message-ttl=100
			wait ms=40          => drop 1 expired`,
		"use puts off a queue's own expiry": `
			declare x-expires=100
			wait ms=99
			get                 => empty
			wait ms=99
			consume
			wait ms=1000
			cancel
			wait ms=99
			wait ms=1           => abandoned`,
	})
}

func TestLimits(t *testing.T) {
	playAll(t, map[string]string{
		"held messages do not count": `
			declare x-max-length=2 x-dead-letter-exchange=dead
			publish a b c       => maxlen a
			get                 => got b
			publish d
			requeue b           => maxlen b`,
		"bytes": `
			declare x-max-length-bytes=5
			publish aa bb c
			publish ddd         => drop 2 maxlen`,
		"the lowest priority goes first": `
			declare x-max-length=2 x-max-priority=1 x-dead-letter-exchange=dead
			publish a priority=1
			publish b c         => maxlen b`,
		"consumers come before the limit": `
			declare x-max-length=0
			consume prefetch=1
			publish a b         => c a, drop 1 maxlen`,
		"reject-publish": `
			declare x-max-length=1 x-overflow=reject-publish
			consume prefetch=1
			publish a b c       => refuse c, c a`,
		"a policy can only tighten an argument": `
			declare x-max-length=2
			policy max-length=9
			publish a b c       => drop 1 maxlen
			policy max-length=1 => drop 1 maxlen`,
		"bad values are refused": `
			declare x-max-length=-1 => PRECONDITION_FAILED - invalid arg 'x-max-length' for queue 'q' in vhost '/': {value_negative,-1}`,
	})
}
