package httpapi

import (
	"cmp"
	"slices"

	"github.com/warren/warren/internal/admin"
)

func accessRoutes() []route {
	return slices.Concat(vhostRoutes(), userRoutes(), permissionRoutes(), limitRoutes())
}

type vhostBody struct {
	admin.VHostSettings
	Tracing admin.Flag `json:"tracing"`
	// RabbitMQ's web pages spell it so.
	QueueType string `json:"defaultqueuetype"`
}

func vhostRoutes() []route {
	return []route{
		on("GET /vhosts", paged(func(r *request) ([]admin.VHost, error) { return r.actor.VHosts(r.ranges()) })),
		on("GET /vhosts/{vhost}", func(r *request) error { return r.show(r.actor.VHost(r.vhost(), r.ranges())) }),
		on("PUT /vhosts/{vhost}", withBody(func(r *request, b vhostBody) error {
			if b.Tracing {
				return badRequest("Warren has no tracing; bind a queue to the exchanges to watch")
			}
			b.DefaultQueueType = cmp.Or(b.DefaultQueueType, b.QueueType)
			return r.stored(r.actor.PutVHost(r.vhost(), b.VHostSettings, r.mode()))
		})),
		on("DELETE /vhosts/{vhost}", func(r *request) error { return r.done(r.actor.DeleteVHost(r.vhost())) }),
		on("POST /vhosts/{vhost}/deletion/protection", func(r *request) error { return r.done(r.actor.ProtectVHost(r.vhost(), true)) }),
		on("DELETE /vhosts/{vhost}/deletion/protection", func(r *request) error { return r.done(r.actor.ProtectVHost(r.vhost(), false)) }),
	}
}

func userRoutes() []route {
	return []route{
		on("GET /whoami", func(r *request) error { return r.show(r.actor.Identity(), nil) }),
		on("GET /users", paged(func(r *request) ([]admin.User, error) { return r.actor.Users() })),
		on("GET /users/without-permissions", paged(func(r *request) ([]admin.User, error) { return r.actor.UsersWithoutPermissions() })),
		on("POST /users/bulk-delete", withBody(func(r *request, b struct{ Users []string }) error {
			return r.done(r.actor.DeleteUsers(b.Users))
		}, "users")),
		on("GET /users/{user}", func(r *request) error { return r.show(r.actor.User(r.user())) }),
		on("PUT /users/{user}", withBody(func(r *request, s admin.UserSettings) error { return r.stored(r.actor.PutUser(r.user(), s, r.mode())) })),
		on("DELETE /users/{user}", func(r *request) error { return r.done(r.actor.DeleteUser(r.user())) }),
		on("GET /auth/hash_password/{password}", func(r *request) error {
			hash, err := r.actor.HashPassword(r.PathValue("password"))
			return r.show(map[string]string{"ok": hash}, err)
		}),
	}
}

func permissionRoutes() []route {
	permissions := list(func(r *request) ([]admin.Permission, error) { return r.actor.Permissions(r.vhost(), r.user()) })
	topics := func(r *request) ([]admin.TopicPermission, error) {
		return r.actor.TopicPermissions(r.vhost(), r.user())
	}
	clearTopics := func(r *request) error { return r.done(r.actor.ClearTopicPermissions(r.vhost(), r.user(), r.name())) }
	return []route{
		on("GET /permissions", permissions),
		on("GET /vhosts/{vhost}/permissions", permissions),
		on("GET /users/{user}/permissions", permissions),
		on("GET /permissions/{vhost}/{user}", func(r *request) error { return r.show(r.actor.Permission(r.vhost(), r.user())) }),
		on("PUT /permissions/{vhost}/{user}", withBody(func(r *request, p admin.Permission) error {
			p.VHost, p.User = r.vhost(), r.user()
			return r.stored(r.actor.SetPermission(p))
		}, "configure", "write", "read")),
		on("DELETE /permissions/{vhost}/{user}", func(r *request) error { return r.done(r.actor.ClearPermission(r.vhost(), r.user())) }),

		on("GET /topic-permissions", list(topics)),
		on("GET /vhosts/{vhost}/topic-permissions", list(topics)),
		on("GET /users/{user}/topic-permissions", list(topics)),
		on("GET /topic-permissions/{vhost}/{user}", list(func(r *request) ([]admin.TopicPermission, error) {
			all, err := topics(r)
			if len(all) == 0 {
				return nil, cmp.Or(err, errNoSuchPath)
			}
			return all, nil
		})),
		on("PUT /topic-permissions/{vhost}/{user}", withBody(func(r *request, p admin.TopicPermission) error {
			p.VHost, p.User = r.vhost(), r.user()
			return r.stored(r.actor.SetTopicPermission(p))
		}, "exchange", "write", "read")),
		on("DELETE /topic-permissions/{vhost}/{user}", clearTopics),
		on("DELETE /topic-permissions/{vhost}/{user}/{name}", clearTopics),
	}
}

func limitRoutes() []route {
	type body struct{ Value admin.Number }
	ofVHosts := list(func(r *request) ([]admin.OwnedLimits, error) { return r.actor.VHostLimits(r.vhost()) })
	ofUsers := list(func(r *request) ([]admin.OwnedLimits, error) { return r.actor.UserLimits(r.user()) })
	return []route{
		on("GET /vhost-limits", ofVHosts),
		on("GET /vhost-limits/{vhost}", ofVHosts),
		on("PUT /vhost-limits/{vhost}/{name}", withBody(func(r *request, b body) error {
			return r.done(r.actor.SetVHostLimit(r.vhost(), r.name(), new(int64(b.Value))))
		}, "value")),
		on("DELETE /vhost-limits/{vhost}/{name}", func(r *request) error { return r.done(r.actor.SetVHostLimit(r.vhost(), r.name(), nil)) }),

		on("GET /user-limits", ofUsers),
		on("GET /user-limits/{user}", ofUsers),
		on("PUT /user-limits/{user}/{name}", withBody(func(r *request, b body) error {
			return r.done(r.actor.SetUserLimit(r.user(), r.name(), new(int64(b.Value))))
		}, "value")),
		on("DELETE /user-limits/{user}/{name}", func(r *request) error { return r.done(r.actor.SetUserLimit(r.user(), r.name(), nil)) }),
	}
}
