// Package console is the web console. A page is a list of sections, made of
// what package admin answers and rendered by one set of templates, so the
// console holds no rule of the broker's and no name can become markup.
//
// Pages lie side by side under one path and link to each other relatively.
// Names travel in the query, since a browser would resolve a path's "..".
// A GET changes nothing.
package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"log/slog"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/internal/admin"
)

//go:embed assets templates
var files embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Options configure the console.
type Options struct {
	Logger *slog.Logger
	// PathPrefix goes before every page, such as "/rabbitmq".
	PathPrefix string
	// Peer returns the address that a request counts as coming from.
	Peer func(*http.Request) netip.Addr
	// MaxBodyBytes bounds a form.
	MaxBodyBytes int64
}

type server struct {
	admin     *admin.Admin
	options   Options
	root      string // escaped, and ends in a slash
	routes    map[string]route
	origins   *http.CrossOriginProtection
	sessions  sessions
	templates func() *template.Template // parsed on first use, to keep start-up quick
}

// route is a page, and what its forms can do. A form posts to its page, with do naming the action.
type route struct {
	menu    string // the entry that it belongs under
	show    func(*request) (*page, error)
	actions actions
}

type actions map[string]func(*request) error

// New returns the console.
func New(a *admin.Admin, o Options) http.Handler {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	root := url.URL{Path: strings.TrimSuffix(path.Join("/", o.PathPrefix), "/") + "/"}
	s := &server{admin: a, options: o, root: root.EscapedPath(), routes: map[string]route{}, origins: http.NewCrossOriginProtection()}
	s.templates = sync.OnceValue(func() *template.Template { return template.Must(template.ParseFS(files, "templates/*.html")) })
	for _, some := range []map[string]route{
		overviewRoutes(), queueRoutes(), messageRoutes(), exchangeRoutes(), clientRoutes(),
		userRoutes(), vhostRoutes(), policyRoutes(), nodeRoutes(),
	} {
		maps.Copy(s.routes, some)
	}
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	h := w.Header()
	h.Add("Content-Security-Policy", contentPolicy) // one that the operator set holds as well
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	name, inside := strings.CutPrefix(hr.URL.EscapedPath(), s.root)
	r := &request{Request: hr, server: s, w: w, page: name, query: hr.URL.Query()}
	_, known := s.routes[name]
	switch {
	case !inside && (name == "/" || name+"/" == s.root):
		http.Redirect(w, hr, s.root, http.StatusFound)
	case inside && (name == "console.css" || name == "console.js" || name == "icon.svg"):
		serveAsset(w, hr, name)
	case !inside || !known && name != "login" && name != "logout":
		http.Error(w, "There is no such page. The console is at "+s.root, http.StatusNotFound)
	case hr.Method != http.MethodGet && hr.Method != http.MethodHead && hr.Method != http.MethodPost:
		h.Set("Allow", "GET, HEAD, POST")
		http.Error(w, "Use GET or POST.", http.StatusMethodNotAllowed)
	case s.origins.Check(hr) != nil:
		http.Error(w, "A page on another origin may not change anything.", http.StatusForbidden)
	default:
		r.serve()
	}
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	content, _ := files.ReadFile("assets/" + name) // it is embedded
	sum := sha256.Sum256(content)
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", `"`+hex.EncodeToString(sum[:8])+`"`)
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
