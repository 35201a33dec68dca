package console

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/warren/warren/internal/admin"
)

const (
	hexBytes     = 2 << 10
	previewRunes = 160
	// Indentation grows with the square of the nesting, so both are bounded.
	maxNesting       = 32
	maxIndentedBytes = 16 * listedBodyBytes
	maxShownFacts    = 100
	maxValueRunes    = 2000
)

type messageView struct {
	ID, Key, Preview, Size string
	Badges                 []badge
	When                   cell // it is due, or else arrived
	Body, Format, Download string
	Groups                 []*section
}

// presentBody returns a body as people can read it, and the name of that form.
func presentBody(body []byte) (shown, format string) {
	isBinary := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }
	var indented bytes.Buffer
	switch depth := nesting(body); {
	case !utf8.Valid(body) || bytes.ContainsFunc(body, isBinary):
		return hex.Dump(body[:min(len(body), hexBytes)]), "binary"
	case depth > 0 && depth <= maxNesting && json.Indent(&indented, body, "", "  ") == nil && indented.Len() <= maxIndentedBytes:
		return indented.String(), "JSON"
	}
	return string(body), "text"
}

// nesting returns how deep JSON goes, as far as it is JSON.
func nesting(body []byte) (deepest int) {
	d := json.NewDecoder(bytes.NewReader(body))
	d.UseNumber()
	for depth := 0; deepest <= maxNesting; deepest = max(deepest, depth) {
		switch token, err := d.Token(); {
		case err != nil:
			return deepest
		case token == json.Delim('[') || token == json.Delim('{'):
			depth++
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
	}
	return deepest
}

func shorten(s string, runes int) string {
	for at := range s {
		if runes--; runes < 0 {
			return s[:at] + "…"
		}
	}
	return s
}

func (r *request) messageView(m admin.StoredMessage) messageView {
	arrived, due := moment(time.UnixMilli(m.ArrivedMillis)), moment(time.UnixMilli(m.DueMillis))
	v := messageView{
		ID: m.ID, Key: cmp.Or(string(m.RoutingKey), "(no key)"), Size: size(float64(m.BodyBytes)), When: arrived,
		Download: link(r.page, "vhost", r.vhost(), "name", r.name(), "download", m.ID), Preview: shorten(string(m.Body), previewRunes),
		Badges: badges(badge{when(m.Status != "ready", m.Status), when(m.ParkedReason != "", warning)}),
	}
	if m.DueMillis != 0 {
		v.When = cell{Text: "due " + due.Text, Title: due.Title}
	}
	if v.Body, v.Format = presentBody(m.Body); v.Format == "binary" {
		v.Preview = hex.EncodeToString(m.Body[:min(len(m.Body), previewRunes/4)])
	}
	if m.Truncated || v.Format == "binary" && len(m.Body) > hexBytes {
		v.Body += "\n… the download has all " + v.Size
	}
	if len(m.Deaths) > 0 && m.ParkedReason == "" {
		v.Badges = append(v.Badges, badge{m.Deaths[0].Reason, bad})
	}
	properties := m.Properties.Plain()
	headers := *orZero(properties.Headers)
	properties.Headers = nil
	v.Groups = []*section{
		{Title: "Deaths, the latest first", Facts: convert(m.Deaths[:min(len(m.Deaths), maxShownFacts)], r.death)},
		facts("Delivery",
			fact{"Exchange", exchangeCell(r.vhost(), string(m.Exchange))}, fact{"Routing key", code(string(m.RoutingKey))},
			fact{"Arrived", arrived.noting(arrived.Title)},
			when(m.DueMillis != 0, fact{"Due", due.noting(due.Title)}),
			when(m.DeliveryCount > 0, fact{"Came back", text(counted(int(m.DeliveryCount), "time"))}),
			when(m.ParkedReason != "", fact{"Parked for", text(m.ParkedReason)})),
		pairFacts("Properties", pairsOf(properties)),
		pairFacts("Headers", slices.DeleteFunc(pairsOf(headers), func(p pair) bool { return len(m.Deaths) > 0 && tellsOfDeath(p.name) })),
	}
	return v
}

func (r *request) death(d admin.Death) fact {
	at := moment(time.UnixMilli(d.TimeMillis))
	return fact{d.Reason + when(d.Count > 1, " ×"+count(d.Count)), queueCell(r.vhost(), d.Queue).
		noting(at.Text + ", " + at.Title + ", sent to " + exchangeLabel(d.Exchange) + " as " + shorten(strings.Join(d.RoutingKeys, ", "), previewRunes))}
}

// tellsOfDeath reports whether a header only repeats what the list of deaths shows.
func tellsOfDeath(header string) bool {
	return header == "x-death" || strings.HasPrefix(header, "x-first-death-") || strings.HasPrefix(header, "x-last-death-")
}

func pairFacts(title string, pairs []pair) *section {
	s := &section{Title: title}
	for _, p := range pairs[:min(len(pairs), maxShownFacts)] {
		s.Facts = append(s.Facts, fact{p.name, code(shorten(p.value, maxValueRunes))})
	}
	if len(pairs) > maxShownFacts {
		s.Facts = append(s.Facts, fact{"…", text("and " + count(len(pairs)-maxShownFacts) + " more")})
	}
	return s
}
