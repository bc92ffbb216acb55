package ui

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience is generous for a busy machine.
const patience = 2 * time.Minute

// tab is a page that a test reads and works as a person would. It has storage of its own.
type tab struct {
	t   testing.TB
	ctx context.Context
	site

	mu sync.Mutex
	// complaints are uncaught exceptions and breaches of the content security policy.
	complaints []string
}

// newTab opens a blank tab. The test fails if it ends with complaints.
func newTab(t testing.TB, s site) *tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	b := &tab{t: t, ctx: ctx, site: s}
	b.do(chromedp.EmulateViewport(1440, 900))
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" {
				b.mu.Lock()
				b.complaints = append(b.complaints, fmt.Sprintf("%s (%s:%d)", message.Text, message.URL, message.Line+1))
				b.mu.Unlock()
			}
		}
	})
	t.Cleanup(func() {
		cancel()
		listening.Wait()
		for _, complaint := range b.complaints {
			t.Errorf("the browser says: %s", complaint)
		}
	})
	return b
}

// openTab opens the address that berth ui printed.
func openTab(t testing.TB, s site) *tab {
	t.Helper()
	b := newTab(t, s)
	b.do(chromedp.Navigate(s.printed))
	b.await(`location.hash === '#/nodes'`)
	return b
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, actions...))
}

func evaluate[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	check(b.t, err)
	return result
}

// await waits until an expression holds.
func (b *tab) await(format string, args ...any) {
	b.t.Helper()
	condition := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(patience); !evaluate[bool](b, "Boolean(%s)", condition); {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s at %s, which shows:\n%.3000s",
				condition, b.address(), evaluate[string](b, "document.body.innerText"))
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// visible is an expression for the elements that a selector matches and a person can see.
func visible(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility())`, selector)
}

// see waits until one of the elements shows all the texts.
func (b *tab) see(selector string, texts ...string) {
	b.t.Helper()
	conditions := []string{"true"}
	for _, text := range texts {
		conditions = append(conditions, fmt.Sprintf(`e.innerText.replace(/\s+/g, ' ').includes(%q)`, text))
	}
	b.await("%s.some((e) => %s)", visible(selector), strings.Join(conditions, " && "))
}

func (b *tab) seeNo(selector string) {
	b.t.Helper()
	b.await("%s.length === 0", visible(selector))
}

func tile(node string) string { return fmt.Sprintf(`.map .tile[data-key="%s"]`, node) }

// click aims the mouse at the first visible element. It tries again if the page redraws that meanwhile.
func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](`window.clicked = false`))
	for deadline := time.Now().Add(patience); !evaluate[bool](b, "window.clicked"); {
		if time.Now().After(deadline) {
			b.t.Fatalf("no click reached %s", selector)
		}
		b.see(selector)
		point := evaluate[[2]float64](b, `(() => {
			const [element] = %s;
			element?.addEventListener('click', () => { window.clicked = true; });
			element?.scrollIntoView({block: 'nearest'});
			const box = element?.getBoundingClientRect();
			return box ? [box.x + box.width / 2, box.y + box.height / 2] : [0, 0];
		})()`, visible(selector))
		b.do(chromedp.MouseClickXY(point[0], point[1]))
	}
}

func (b *tab) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// enter puts a value into a field, and leaves the focus there.
func (b *tab) enter(name, value string) {
	b.t.Helper()
	selector := fmt.Sprintf(`[name="%s"]`, name)
	b.see(selector)
	evaluate[bool](b, `(() => {
		const [field] = %s;
		field.focus();
		field.value = %q;
		return field.dispatchEvent(new Event('change', {bubbles: true}));
	})()`, visible(selector), value)
}

func (b *tab) address() string {
	b.t.Helper()
	return evaluate[string](b, "location.href")
}

// visit loads an address afresh, as a colleague would.
func (b *tab) visit(address string) {
	b.t.Helper()
	if strings.HasPrefix(address, "#") {
		address = b.origin + "/" + address
	}
	if !strings.HasPrefix(b.address(), b.origin) {
		b.do(chromedp.Navigate(address))
		return
	}
	// Navigating within one document would load nothing.
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`history.replaceState(null, '', %q)`, address)), chromedp.Reload())
}
