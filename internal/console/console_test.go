package console

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/admin"
)

func TestSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ss sessions
		cookie := ss.start("ann", admin.Ticket{})
		if time.Sleep(sessionLifetime - time.Second); ss.find(cookie) == nil {
			t.Fatal("it ended early")
		}
		if time.Sleep(time.Second); ss.find(cookie) != nil {
			t.Fatal("it outlived its time")
		}
		if ss.start("bo", admin.Ticket{}); len(ss.open) != 1 {
			t.Fatalf("%d sessions are kept, want 1", len(ss.open))
		}
	})
}

func TestSessionsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ss sessions
		start := func(user string) string {
			time.Sleep(time.Millisecond)
			return ss.start(user, admin.Ticket{})
		}
		bystander, first := start("ann"), start("bo")
		for range maxSessionsPerUser {
			start("bo")
		}
		if ss.find(first) != nil || ss.find(bystander) == nil || len(ss.open) != 1+maxSessionsPerUser {
			t.Fatal("a user's logins must push out just that user's oldest")
		}
		for i := len(ss.open); i < maxSessions; i++ {
			ss.open[keyOf(fmt.Sprint(i))] = &session{started: time.Now()}
		}
		if start("cy"); ss.find(bystander) != nil || len(ss.open) != maxSessions {
			t.Fatal("at the limit, the oldest of all must go")
		}
	})
}

func TestNumbersAndTimesReadWell(t *testing.T) {
	for _, c := range [][2]string{
		{count(0), "0"}, {count(-123), "-123"}, {count(-1234567), "-1,234,567"}, {counted(1, "queue"), "1 queue"},
		{rate(0.04), "0/s"}, {rate(12.34), "12.3/s"}, {rate(12345.6), "12,346/s"}, {brief(1500), "1.5k"}, {size(1023), "1,023 B"}, {size(3 << 29), "1.5 GiB"},
		{millis(250), "250 ms"}, {millis(90_000), "1 min 30 s"}, {millis(615_000), "10 min"}, {duration(26 * time.Hour), "1 d 2 h"},
		{ago(0), "just now"}, {ago(-time.Hour), "in 1 h"}, {sentence("é is it?"), "É is it?"}, {shorten("ééé", 2), "éé…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestAnAxisHoldsItsValuesAndWastesLittle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		u := rapid.SampledFrom([]unit{countUnit(), sizeUnit()}).Draw(t, "unit")
		highest := rapid.Float64Range(0, 1e15).Draw(t, "highest")
		if top := u.ceiling(highest); top < highest || top > max(2.1*highest, gridSteps) {
			t.Fatalf("the top is %v", top)
		}
	})
}

func TestPairsAreReadAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"": `{}`, "\ufeff a = 1 \r\n\r\nb: two words\r\nc = \"3\"\nd =\ne = a=b": `{"a":1,"b":"two words","c":"3","d":"","e":"a=b"}`,
		` {"a": [true]} `: `{"a":[true]}`, "a": "write “a” as name = value", "a=1\na=2": "“a” is given twice",
	} {
		pairs, err := decodePairs[admin.Table](typed)
		got := toJSON(pairs)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q reads as %s, want %s", typed, got, want)
		}
	}
}

func TestPairsReadBackAsTheyWereWritten(t *testing.T) {
	awkward := rapid.StringOfN(rapid.RuneFrom([]rune("a1 =:{\"\\\n\r<\ufeff")), 0, 4, -1)
	rapid.Check(t, func(t *rapid.T) {
		want, written := rapid.MapOfN(awkward, awkward, 0, 3).Draw(t, "pairs"), admin.Object[json.RawMessage]{}
		for name, value := range want {
			written[name] = []byte(toJSON(value))
		}
		if got, err := decodePairs[map[string]string](encodePairs(written)); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q reads as %q, %v", encodePairs(written), got, err)
		}
	})
}

func TestDeepJSONIsNotIndentedToGigabytes(t *testing.T) {
	for _, depth := range []int{10, 300, 1400, 8000} {
		body := strings.Repeat("[", depth) + strings.Repeat("]", depth)
		if shown, _ := presentBody([]byte(body)); len(shown) > maxIndentedBytes || depth == 10 && shown == body {
			t.Errorf("at depth %d it shows as %d bytes", depth, len(shown))
		}
	}
}
