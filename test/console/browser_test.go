package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// startChromium returns the context of a browser's first tab.
func startChromium(t *testing.T) context.Context {
	var program string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if program, _ = exec.LookPath(name); program != "" {
			break
		}
	}
	if program == "" && os.Getenv("CI") != "" {
		t.Fatal("there is no chromium on PATH; .ci/run installs it")
	} else if program == "" {
		t.Skip("there is no chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 1000),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	must(t, chromedp.Do(ctx))
	return ctx
}

// tab drives one page of the browser with its mouse and keys.
type tab struct {
	*site
	ctx context.Context
}

func openTab(browser context.Context, s *site) *tab {
	ctx, stop := chromedp.NewContext(browser)
	s.t.Cleanup(stop)
	must(s.t, chromedp.Do(ctx))
	ctx, stop = context.WithTimeout(ctx, time.Minute)
	s.t.Cleanup(stop)
	return &tab{s, ctx}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// load waits for the page that a step leads to.
func (b *tab) load(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, step)
	must(b.t, err)
}

func (b *tab) open(page string) { b.t.Helper(); b.do(chromedp.Navigate(b.root + page)) }

func labelled(elements, text string) chromedp.JSPath {
	return chromedp.JSPath(fmt.Sprintf(`[...document.querySelectorAll(%q)].findLast(e => e.firstChild?.textContent == %q)`, elements, text))
}

func (b *tab) unfold(text string) { b.t.Helper(); b.do(chromedp.Click(labelled("summary", text))) }
func (b *tab) click(text string)  { b.t.Helper(); b.load(chromedp.Click(labelled("a, button", text))) }

func named(field string) chromedp.CSS { return chromedp.CSS(fmt.Sprintf("[name=%q]", field)) }

// enter types pairs of a field's name and its text.
func (b *tab) enter(fields ...string) {
	b.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		b.do(chromedp.SendKeys(named(fields[i]), fields[i+1]))
	}
}

func (b *tab) logIn(user, password string) {
	b.t.Helper()
	b.open("")
	b.enter("user", user, "password", password)
	b.click("Log in")
}

func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	must(b.t, err)
	return result
}

func (b *tab) holds(condition string) {
	b.t.Helper()
	if !evaluate[bool](b, condition) {
		b.t.Fatalf("at %s it is not so that %s", evaluate[string](b, "location.href"), condition)
	}
}

func (b *tab) shows(phrases ...string) {
	b.t.Helper()
	wantPhrases(b.t, strings.Join(strings.Fields(evaluate[string](b, "document.body.innerText")), " "), true, phrases)
}

func TestInABrowser(t *testing.T) {
	browser := startChromium(t)
	t.Run("a new user replays a dead letter", func(t *testing.T) { replayADeadLetter(openTab(browser, start(t))) })
	t.Run("a user without rights", func(t *testing.T) { lackRights(openTab(browser, start(t))) })
	t.Run("hostile names on a phone", func(t *testing.T) { meetHostileNames(openTab(browser, hostileSite(t))) })
	t.Run("updates and keys", func(t *testing.T) { workThroughAnUpdate(openTab(browser, start(t))) })
}

func replayADeadLetter(b *tab) {
	b.define(`{"queues":[{"vhost":"/","name":"dead"}],"bindings":[{"vhost":"/","source":"amq.fanout","destination":"dead","destination_type":"queue"}]}`)
	b.logIn("guest", "guest")
	b.click("Users")
	b.unfold("New user")
	b.enter("name", "ann", "password", "secret", "again", "secret", "management", " ")
	b.click("Create user")
	b.click("Set the permission")
	b.click("Log out")

	b.logIn("ann", "secret")
	b.click("Queues")
	b.unfold("New queue")
	b.enter("name", "jobs", "arguments", "x-dead-letter-exchange = amq.fanout")
	b.click("Create queue")
	b.click("Publish")
	for _, text := range []string{`{"job":"needle"}`, "hay"} {
		b.enter("body", text)
		b.click("Publish")
		b.shows("Published the message")
		ch := b.channel("worker")
		m, _, err := ch.Get("jobs", false)
		must(b.t, err)
		must(b.t, m.Reject(false))
		must(b.t, ch.Close())
	}

	b.click("Queues")
	b.click("dead")
	b.click("Messages")
	b.unfold("Search")
	b.enter("body", "needle")
	b.load(chromedp.KeyEvent("\r"))
	b.shows(`"job": "needle"`, "rejected jobs", "1 shown of 2 ready")
	b.do(chromedp.Click(chromedp.CSS("#all")))
	b.click("Replay")
	// Of two presses, the script lets only the first go.
	b.holds(`[true, false].every(goes => document.querySelector(".form").dispatchEvent(new Event("submit", {cancelable: true})) == goes)`)
	b.shows("Working…")
	b.holds(`dispatchEvent(new Event("pagehide"))`)
	b.click("Replay 1 message")
	b.shows("Replayed 1 message")
	b.wantReady("jobs", 1)
	b.wantReady("dead", 1)
}

func lackRights(b *tab) {
	b.define(`{"users":[{"name":"bo","password":"secret","tags":"management"}],"queues":[{"vhost":"/","name":"payroll"}]}`)
	b.logIn("bo", "secret")
	b.shows("You have no virtual host yet")
	b.holds(`!document.querySelector("[href=users], [href=definitions], [href=nodes]")`)
	b.click("Queues")
	b.holds(`!/payroll|New queue/.test(document.body.innerText)`)
	b.open(about("queue", "payroll"))
	b.shows("Not allowed")
}

func meetHostileNames(b *tab) {
	b.logIn("guest", "guest")
	b.do(chromedp.EmulateViewport(390, 800))
	for _, page := range []string{
		"", "queues", "exchanges", "connections", "consumers", "policies", "vhosts", "users", about("user", hostile), about("vhost", hostile),
		about("queue", hostile), about("queue-messages", hostile), about("queue-settings", hostile), about("exchange", hostile) + "&key=a",
	} {
		b.open(page)
		b.holds(`document.querySelectorAll("img").length == 1`) // the logo
		b.holds(`document.documentElement.scrollWidth <= 390`)
		if page != "" {
			b.shows(hostile)
		}
	}
	b.open("queues")
	b.click("..")
	b.holds(`document.querySelector("h1 bdi").textContent == ".."`)
}

func workThroughAnUpdate(b *tab) {
	b.define(`{"queues":[{"vhost":"/","name":"first"}]}`)
	b.logIn("guest", "guest")
	b.do(chromedp.Focus(chromedp.CSS(".plot")), chromedp.KeyEvent(kb.ArrowLeft))
	b.holds(`/Published: 0\/s/.test(document.querySelector("#tip:not([hidden])").textContent)`)
	b.load(chromedp.KeyEvent("gq"))
	b.do(chromedp.KeyEvent("/"))
	b.holds(`document.activeElement.name == "q"`)

	b.do(chromedp.EmulateViewport(1280, 300))
	b.holds(`document.querySelector(".account form").getBoundingClientRect().bottom <= innerHeight`)
	b.unfold("New queue")
	b.enter("name", "half")
	b.holds(`(scrollTo(0, 40), scrollY == 40)`)
	b.define(`{"queues":[{"vhost":"/","name":"second"}]}`)
	b.do(chromedp.WaitReady(chromedp.CSS(`a[href*="name=second"]`)), chromedp.KeyEvent("way"))
	b.holds(`document.activeElement.value == "halfway" && document.querySelector("details").open && scrollY == 40`)
}
