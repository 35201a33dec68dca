package console

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/queue"
)

func settingValue(s *admin.EffectiveSetting) string {
	var unquoted string
	_ = json.Unmarshal(s.Value, &unquoted) // what is no string shows as it is
	return cmp.Or(unquoted, when(string(s.Value) == "null", "not set"), string(s.Value))
}

func showQueueSettings(r *request) (*page, error) {
	q, p, err := r.queuePage(admin.Ranges{})
	if err != nil {
		return nil, err
	}
	settings, err := r.actor.EffectiveSettings(q.VHost, q.Name)
	if err != nil {
		return nil, err
	}
	type row = admin.EffectiveSetting
	list := listing[row]{title: "Effective settings", columns: []column[row]{
		words("Setting", func(s *row) string { return s.Name }).as(func(s *row) cell { return code(s.Name) }),
		shown("Value", func(s *row) cell { return cell{Text: settingValue(s), Tone: when(string(s.Value) == "null", quiet)} }),
		words("Source", func(s *row) string { return string(s.Source) }).as(func(s *row) cell {
			if s.Policy == "" {
				return cell{Text: string(s.Source), Tone: when(s.Source == queue.ByDefault, quiet)}
			}
			kind := admin.PolicyKind(s.Source == queue.ByOperatorPolicy)
			return r.policyCell(kind, q.VHost, s.Policy).with(badge{Text: policyNoun(kind)})
		}),
	}}
	edit := r.form("Edit the arguments", "edit", "Preview the change", area("arguments", "Arguments", ownArguments(q)).like("None").hint(pairsHint))
	edit.Hint = "The queue keeps its messages. You will see what the change would do before it is made."
	may := r.actor.Rights(q.VHost, q.Name)
	return p.add(when(may.Configure && may.Read, edit), list.of(r, settings)), nil
}

// typedEdit returns how the form differs from the queue.
func (r *request) typedEdit() (e admin.QueueEdit, err error) {
	q, gone := r.actor.Queue(r.vhost(), r.name(), admin.Ranges{})
	typed, err := decodePairs[admin.Object[json.RawMessage]](r.field("arguments"))
	if err := cmp.Or(gone, err); err != nil {
		return e, err
	}
	for name, value := range editable(&q) {
		if given, ok := typed[name]; !ok {
			e.Unset = append(e.Unset, name)
		} else if toJSON(given) == toJSON(value) {
			delete(typed, name)
		}
	}
	if len(typed) > 0 {
		err = admin.Decode([]byte(toJSON(typed)), &e.Set)
	}
	return e, err
}

func editQueue(r *request) error {
	edit, err := r.typedEdit()
	if err != nil {
		return err
	}
	if !r.confirmed() {
		preview, err := r.actor.PreviewEdit(r.Context(), r.vhost(), r.name(), edit)
		return cmp.Or[error](err, r.previewed("Change the queue "+quoted(r.name())+"?", "Apply the change", r.vhost(), preview))
	}
	return r.done(r.actor.EditQueue(r.vhost(), r.name(), edit), r.here(), "Changed the queue’s arguments.")
}

// previewed asks about a change, with its dry run's answer. The queues that would lose most come first.
func (r *request) previewed(title, answer, vhost string, p admin.Preview) *question {
	var total admin.Loss
	expiring := 0
	for _, c := range p.Queues {
		total.Messages, total.Dropped = total.Messages+c.Loss.Messages, total.Dropped+c.Loss.Dropped
		total.DeadLettered, total.Parked = total.DeadLettered+c.Loss.DeadLettered, total.Parked+c.Loss.Parked
		expiring += when(c.MayExpire, 1)
	}
	q := &question{title: title, answer: answer, harmless: total.Messages == 0 && expiring == 0}
	q.consequence = "This changes the settings of " + counted(len(p.Queues), "queue") + ". " +
		cmp.Or(when(total.Messages > 0, counted(total.Messages, "message")+" would go at once: "+fates(total)+"."), "No message would be removed now.") +
		when(expiring > 0, " "+counted(expiring, "unused queue")+" may expire at once, with all messages.")
	for _, text := range p.Warnings {
		q.details = append(q.details, &section{Verdict: &badge{sentence(text), warning}})
	}
	if len(p.Queues) == 0 {
		return q
	}
	type row = admin.QueueChange
	slices.SortStableFunc(p.Queues, func(a, b row) int { return b.Loss.Messages - a.Loss.Messages })
	// It answers a POST, so it can have no links that sort or page.
	changes := listing[row]{id: "preview-", title: "What would change", columns: []column[row]{
		shown("Queue", func(c *row) cell { return queueCell(vhost, c.Name).with(badge{when(c.MayExpire, "may expire"), bad}) }),
		shown("Settings", func(c *row) cell { return code(strings.Join(convert(c.Settings, settingChange), "\n")) }),
		shown("Would lose", func(c *row) cell {
			return cell{Text: count(c.Loss.Messages) + " of " + count(c.Ready), Note: fates(c.Loss), Tone: when(c.Loss.Messages > 0, bad)}
		}),
	}}.of(r, p.Queues[:min(len(p.Queues), pageSize)])
	changes.Hint = when(len(p.Queues) > pageSize, "These are the "+count(pageSize)+" that would lose most.")
	q.details = append(q.details, changes)
	return q
}

func settingChange(c admin.SettingChange) string {
	return c.After.Name + ": " + settingValue(&c.Before) + " → " + settingValue(&c.After)
}

func fates(l admin.Loss) string {
	return tally(share{l.Dropped, "dropped"}, share{l.DeadLettered, "dead-lettered"}, share{l.Parked, "parked"})
}

type share struct {
	n    int
	what string
}

// tally lists the shares that are not zero.
func tally(shares ...share) string {
	shares = slices.DeleteFunc(shares, func(s share) bool { return s.n == 0 })
	return strings.Join(convert(shares, func(s share) string { return count(s.n) + " " + s.what }), ", ")
}
