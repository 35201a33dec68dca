package httpapi

import (
	"bufio"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/warren/warren/internal/admin"
)

// A dry run has a path of its own. Were it a parameter, a misspelling, or a
// broker that does not know it, would make the change.
func repairRoutes() []route {
	const queue = "/warren/queues/{vhost}/{name}"
	return slices.Concat([]route{
		on("GET "+queue+"/settings", func(r *request) error { return r.answer(r.actor.EffectiveSettings(r.vhost(), r.name())) }),
		on("POST "+queue+"/edit", withStrictBody(func(r *request, e admin.QueueEdit) error {
			return r.done(r.actor.EditQueue(r.vhost(), r.name(), e))
		})),
		on("POST /warren/dry-run/queues/{vhost}/{name}/edit", withStrictBody(func(r *request, e admin.QueueEdit) error {
			return r.answer(r.actor.PreviewEdit(r.Context(), r.vhost(), r.name(), e))
		})),
		on("POST "+queue+"/import", func(r *request) error {
			lines, err := r.body()
			if err != nil {
				return err
			}
			result, err := r.actor.ImportMessages(r.Context(), r.vhost(), r.name(), lines)
			return r.answer(result, err)
		}),
		on("POST "+queue+"/release", withStrictBody(func(r *request, h admin.Holder) error {
			released, err := r.actor.ReleaseMessages(r.vhost(), r.name(), h)
			return r.answer(map[string]int{"released": released}, err)
		})),
	},
		sourceRoutes(queue, false), sourceRoutes("/warren/exchanges/{vhost}/{name}", true),
		policyDryRunRoutes("policies", admin.UserPolicy), policyDryRunRoutes("operator-policies", admin.OperatorPolicy))
}

func sourceRoutes(path string, exchange bool) []route {
	source := func(r *request) admin.Source {
		return admin.Source{VHost: r.vhost(), Name: r.name(), Exchange: exchange}
	}
	routes := []route{
		on("POST "+path+"/browse", withStrictBody(func(r *request, b admin.BrowseRequest) error {
			return r.answer(r.actor.Browse(r.Context(), source(r), b))
		})),
		on("POST "+path+"/export", withStrictBody(func(r *request, f admin.Filter) error { return exportMessages(r, source(r), f) })),
	}
	for _, action := range []admin.Action{admin.Replay, admin.Move, admin.Delete} {
		routes = append(routes, on("POST "+path+"/"+string(action), withStrictBody(func(r *request, b admin.RepairRequest) error {
			return repair(r, source(r), action, b)
		})))
	}
	return routes
}

func policyDryRunRoutes(name string, kind admin.PolicyKind) []route {
	path := "/warren/dry-run/" + name + "/{vhost}/{name}"
	return []route{
		on("PUT "+path, withBody(func(r *request, s admin.PolicySettings) error {
			return r.answer(r.actor.PreviewPolicy(r.Context(), kind, r.vhost(), r.name(), s))
		})),
		on("DELETE "+path, func(r *request) error {
			return r.answer(r.actor.PreviewClearPolicy(r.Context(), kind, r.vhost(), r.name()))
		}),
	}
}

func withStrictBody[B any](handle func(*request, B) error) handler {
	return withBody(func(r *request, b admin.Strict[B]) error { return handle(r, b.Value) })
}

// answer is show without a choice of columns.
func (r *request) answer(v any, err error) error {
	if err != nil {
		return err
	}
	return r.send(http.StatusOK, v)
}

const jsonLines = "application/jsonl"

// repair answers with the outcome, after lines of progress if the client accepts JSON Lines.
func repair(r *request, s admin.Source, action admin.Action, b admin.RepairRequest) error {
	var progress func(admin.RepairResult)
	lines, begun := json.NewEncoder(r), false
	if r.Header.Get("Accept") == jsonLines {
		r.w.Header().Set("Content-Type", jsonLines)
		progress = func(sofar admin.RepairResult) {
			begun = true
			_ = lines.Encode(admin.RepairProgress{RepairResult: sofar}) // a client that has gone ends the request's context
			_ = http.NewResponseController(r.w).Flush()
		}
	}
	result, err := r.actor.Repair(r.Context(), s, action, b, progress)
	outcome, status := admin.RepairProgress{RepairResult: result, Finished: err == nil}, http.StatusOK
	switch {
	case r.Context().Err() != nil:
		return nil
	case err != nil && !begun && result.Done == 0:
		return err
	case err != nil:
		p := r.problemOf(err)
		outcome.Error, status = p.Reason, p.status
	}
	if progress == nil {
		return r.send(status, outcome)
	}
	_ = lines.Encode(outcome)
	return nil
}

func exportMessages(r *request, s admin.Source, f admin.Filter) error {
	r.w.Header().Set("Content-Type", jsonLines)
	w, begun := bufio.NewWriterSize(r, 64<<10), false
	err := r.actor.ExportMessages(r.Context(), s, f, func(m admin.StoredMessage) error {
		begun = true
		line, err := m.MarshalJSON()
		if err == nil {
			_, err = w.Write(append(line, '\n'))
		}
		return err
	})
	switch {
	case err == nil:
		_ = w.Flush() // a client that has gone needs no telling
	case begun || r.Context().Err() != nil:
		r.server.options.Logger.Warn("an export of messages was cut short", "vhost", s.VHost, "name", s.Name, "error", err)
		panic(http.ErrAbortHandler) // breaks the connection, so that a part cannot pass for the whole
	}
	return err
}
