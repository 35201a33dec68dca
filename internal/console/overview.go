package console

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/admin"
)

// The overview shows so many findings, to keep the charts in sight.
const (
	fewFindings  = 4
	mostFindings = 200
)

func overviewRoutes() map[string]route {
	return map[string]route{"": {menu: "Overview", show: showOverview}}
}

func showOverview(r *request) (*page, error) {
	t := r.timeline(r.actor.BrokerSpans())
	o, found, err := r.actor.Survey(t.Ranges())
	if err != nil {
		return nil, err
	}
	charts := []*chart{t.messageRates(o.MessageStats), t.backlog(&o.QueueTotals)}
	if r.actor.Has(admin.Monitoring) {
		n, err := r.actor.Node(o.Node, t.Ranges())
		if err != nil {
			return nil, err
		}
		charts = append(charts, t.resources(&n)...)
	}
	totals, stats := o.ObjectTotals, o.MessageStats
	p := &page{Title: "Overview", Live: true}
	return p.add(r.attention(found), when(totals.Queues == 0, r.firstSteps(&o)), tiles(
		tile{Name: "Ready", Value: count(o.QueueTotals.Ready), Note: count(o.QueueTotals.Unacknowledged) + " unacknowledged", Href: link("queues", "sort", "-ready")},
		tile{Name: "Published", Value: rate(stats.PublishDetails.Rate), Note: brief(float64(stats.Publish)) + " in all"},
		tile{Name: "Delivered", Value: rate(stats.DeliverGetDetails.Rate), Note: brief(float64(stats.DeliverGet)) + " in all"},
		tile{Name: "Queues", Value: count(totals.Queues), Note: counted(totals.Exchanges, "exchange"), Href: "queues"},
		tile{Name: "Connections", Value: count(totals.Connections), Note: counted(totals.Channels, "channel"), Href: "connections"},
		tile{Name: "Consumers", Value: count(totals.Consumers), Href: "consumers"},
	), t.section(charts...)), nil
}

type finding struct {
	Severity badge
	Problem  string
	Remedy   []cell // words and commands in turn
	Links    []cell
}

func findingView(f admin.Finding) finding {
	links := []cell{queueCell(f.VHost, f.Queue), named("exchange", f.VHost, f.Exchange), connectionCell(f.Connection), when(f.Node != "", cell{Text: f.Node, Href: "nodes"})}
	severity := badge{string(f.Severity), cmp.Or(when(f.Severity == admin.Critical, bad), warning)}
	var remedy []cell
	for i, part := range strings.Split(sentence(f.Remedy), "`") {
		remedy = append(remedy, cell{Text: part, Code: i%2 == 1})
	}
	return finding{severity, sentence(f.Cause), remedy, slices.DeleteFunc(links, func(c cell) bool { return c.Href == "" })}
}

func (r *request) attention(found []admin.Finding) *section {
	switch {
	case len(found) == 0 && len(r.actor.VHostNames()) == 0:
		return &section{Empty: &empty{Title: "You have no virtual host yet", Text: "An administrator can give your user permissions in one."}}
	case len(found) == 0:
		return &section{Verdict: &badge{"Nothing needs attention.", good}}
	}
	s, limit := &section{Title: "Needs attention"}, fewFindings
	all := r.query.Has("findings")
	if all {
		limit = mostFindings
	}
	if len(found) > fewFindings {
		s.Choices = []choice{
			{"First " + count(fewFindings), r.here("findings", ""), !all},
			{when(len(found) > mostFindings, count(mostFindings)+" of ") + "all " + count(len(found)), r.here("findings", "all"), all},
		}
	}
	s.Findings = convert(found[:min(len(found), limit)], findingView)
	return s
}

const firstMessage = `# pip install pika
import pika

url = %q
channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
channel.queue_declare("hello", durable=True)
channel.basic_publish("", "hello", b"Hello, Warren")`

func (r *request) firstSteps(o *admin.Overview) *section {
	vhosts := r.actor.VHostNames()
	if len(vhosts) == 0 {
		return nil
	}
	scheme, port := "amqp", "5672"
	for _, l := range slices.Backward(o.Listeners) {
		if l.Node == o.Node && (l.Protocol == "amqp" || l.Protocol == "amqp/ssl") {
			scheme, port = "amqp"+when(l.TLS, "s"), strconv.Itoa(int(l.Port))
		}
	}
	broker := url.URL{
		Scheme: scheme, User: url.UserPassword(r.actor.Identity().Name, "PASSWORD"), Host: net.JoinHostPort((&url.URL{Host: r.Host}).Hostname(), port),
	}
	return &section{
		Title: "Send a first message", Code: fmt.Sprintf(firstMessage, broker.String()+"/"+url.PathEscape(vhosts[0])),
		Hint: "There are no queues yet. Any RabbitMQ client works, such as this one in Python. Or create a queue under Queues, and publish from its page.",
	}
}
