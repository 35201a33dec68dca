package console

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/internal/admin"
)

const (
	messagesPerPage = 25
	listedBodyBytes = 16 << 10
	// answerPatience is how long after a repair's last report its answer may still be sent.
	answerPatience = time.Minute
)

func messageRoutes() map[string]route {
	repairs := actions{"replay": repair(admin.Replay), "move": repair(admin.Move), "delete": repair(admin.Delete)}
	return map[string]route{
		"queue-messages":    {"Queues", showMessages, repairs},
		"exchange-messages": {"Exchanges", showMessages, repairs},
		"progress":          {show: showProgress},
	}
}

type messageList struct {
	Messages               []messageView
	Replay, Move, Delete   string // where each posts, if it is allowed
	Whole                  string // what to call all that the search picks
	Extent, Previous, Next string
}

func (r *request) source() admin.Source {
	return admin.Source{VHost: r.vhost(), Name: r.name(), Exchange: r.page == "exchange-messages"}
}

// filter returns what the search form asks for.
func (r *request) filter() admin.Filter {
	given := func(key string) *string { return when(r.query.Get(key) != "", new(r.query.Get(key))) }
	f := admin.Filter{Body: r.query.Get("body"), Reason: r.query.Get("reason"), RoutingKey: given("key"), MessageID: given("id")}
	if status := r.query.Get("status"); status != "" {
		f.Statuses = []string{status}
	}
	if name, value, valued := strings.Cut(r.query.Get("header"), "="); name != "" {
		f.Headers = map[string]*string{strings.TrimSpace(name): when(valued, new(strings.TrimSpace(value)))}
	}
	return f
}

func (r *request) sourcePage() (p *page, err error) {
	if r.source().Exchange {
		_, p, err = r.exchangePage(admin.Ranges{})
	} else {
		_, p, err = r.queuePage(admin.Ranges{})
	}
	return p, err
}

func showMessages(r *request) (*page, error) {
	if id := r.query.Get("download"); id != "" {
		return nil, r.downloadBody(id)
	}
	p, err := r.sourcePage()
	if err != nil {
		return nil, err
	}
	filter := r.filter()
	found, err := r.actor.Browse(r.Context(), r.source(), admin.BrowseRequest{
		Filter: filter, Cursor: r.query.Get("page"), Limit: messagesPerPage, TruncateBytes: listedBodyBytes,
	})
	if err != nil {
		return nil, err
	}
	c, s := found.Counts, new(section)
	whole := tally(share{c.Ready, "ready"}, share{c.Unacknowledged, "unacknowledged"}, share{c.Delayed, "delayed"}, share{c.Parked, "parked"})
	switch {
	case len(found.Messages) > 0 || found.Next != "":
		mayPublish := r.actor.Rights(r.vhost(), "").Write
		s.Messages = &messageList{
			Messages: convert(found.Messages, r.messageView), Whole: cmp.Or(when(filter.IsZero(), "All messages"), "All that match"),
			Replay: when(mayPublish, r.action("replay")), Move: when(mayPublish, r.action("move")), Delete: r.action("delete"),
			Extent:   cmp.Or(when(len(found.Messages) == 0, "No match in these "+count(found.Scanned)+"; go on to search further"), count(len(found.Messages))+" shown of "+whole),
			Previous: when(r.query.Has("page"), r.here("page", "")), Next: when(found.Next != "", r.here("page", found.Next)),
		}
	case whole == "":
		s.Empty = &empty{Title: "No messages", Text: "Nothing is waiting here."}
	default:
		s.Empty = &empty{Title: "No message matches", Text: "There are " + whole + "."}
	}
	return p.add(r.messageSearch(!filter.IsZero()), s), nil
}

func (r *request) messageSearch(open bool) *section {
	status := selector("status", "Status", "", "", "ready", "unacknowledged", "delayed", "parked")
	status.Options[0].Text = "any"
	return &section{Title: "Search", Folded: true, Open: open, Hint: "Looking and searching change nothing: order, delivery counts and consumers stay as they are.", Form: r.search("Search",
		input("body", "Body contains", "").as("search"), input("key", "Routing key", ""), input("header", "Header", "").like("name = value"),
		input("id", "Message id", ""), input("reason", "Died or parked for", "").like("rejected"), status,
	)}
}

func (r *request) downloadBody(id string) error {
	found, err := r.actor.Browse(r.Context(), r.source(), admin.BrowseRequest{Filter: admin.Filter{IDs: []string{id}}})
	if len(found.Messages) == 0 {
		return cmp.Or[error](err, &admin.Error{Kind: admin.NotFound, Reason: "the message is no longer there"})
	}
	r.download("message.bin", found.Messages[0].Body)
	return nil
}

func (r *request) typedRepair(action admin.Action) (asked admin.RepairRequest, err error) {
	if r.field("scope") == "all" {
		asked.Filter = r.filter()
		asked.All = asked.IsZero()
	} else if asked.IDs = r.PostForm["message"]; len(asked.IDs) == 0 {
		return asked, invalid("select the messages to %s first", action)
	}
	if asked.Target = when(action == admin.Move, r.field("target")); action == admin.Move && asked.Target == "" {
		return asked, invalid("name the queue to move them to")
	}
	limit, err := r.number("limit")
	// A confirmation that is sent again would take as many messages again, so it only asks anew.
	asked.Limit, asked.DryRun = int(*orZero(limit)), !r.confirmed() || !r.session.accept(r.field("offer"))
	return asked, err
}

func repair(action admin.Action) func(*request) error {
	return func(r *request) error {
		asked, err := r.typedRepair(action)
		if err != nil {
			return err
		}
		result, err := r.actor.Repair(r.Context(), r.source(), action, asked, r.reportProgress)
		r.session.progress.Store(nil)
		left := tally(share{result.Held, "held by a consumer"}, share{result.Gone, "gone already"},
			share{result.NoTarget, "with no queue to go back to"}, share{result.Refused, "refused by a full queue"})
		left = when(left != "", " Left out: "+left+".")
		switch {
		case err != nil && result.Done > 0:
			return invalid("stopped after %s: %s", counted(result.Done, "message"), admin.Explain(err).Reason)
		case err != nil:
			return err
		case asked.DryRun && result.Matched == 0:
			return invalid("there is nothing to %s.%s", action, left)
		case asked.DryRun:
			r.PostForm.Set("limit", strconv.Itoa(result.Matched)) // no more than was agreed to, whatever arrives meanwhile
			r.PostForm.Set("offer", rand.Text())
			r.session.offer.Store(new(r.field("offer")))
			return r.repairQuestion(action, asked.Target, result.Matched, left)
		}
		past := map[admin.Action]string{admin.Replay: "Replayed ", admin.Move: "Moved ", admin.Delete: "Deleted "}[action]
		return r.done(nil, r.here("page", ""), past+counted(result.Done, "message")+"."+left)
	}
}

func (r *request) reportProgress(p admin.RepairResult) {
	r.session.progress.Store(new(count(p.Done) + " done, " + count(p.Scanned) + " of " + count(p.Total) + " looked at"))
	_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(answerPatience)) // without one there is nothing to put off
}

// showProgress answers the script, while a confirmed form waits for its answer.
func showProgress(r *request) (*page, error) {
	r.download("progress.txt", []byte(*orZero(r.session.progress.Load())))
	return nil, nil
}

func (r *request) repairQuestion(action admin.Action, target string, matched int, left string) *question {
	answer := strings.TrimSuffix(sentence(string(action)), ".") + " " + counted(matched, "message")
	return &question{title: answer + " from " + quoted(r.name()) + "?", answer: answer, harmless: action != admin.Delete, consequence: map[admin.Action]string{
		admin.Replay: "A dead letter goes back to the queue that it last died in. A parked or delayed message goes on at once.",
		admin.Move:   "They go to the end of " + quoted(target) + ", and leave here only as they arrive there.",
		admin.Delete: "They are destroyed, not dead-lettered. It cannot be undone.",
	}[action] + left}
}
