package repair

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

const (
	// A batch is sent once it has this much.
	batchLines = 1000
	batchBytes = 1 << 20
	// maxLineBytes is the most that a broker takes in one request.
	maxLineBytes = 1 << 30
)

// file returns the second argument, or "" for a standard stream.
func (c *call) file() string {
	if len(c.args) < 2 || c.args[1] == "-" {
		return ""
	}
	return c.args[1]
}

func (t *tool) export() *cobra.Command {
	var f admin.Filter
	cmd := t.command("export QUEUE [FILE]", "Copy messages to JSON Lines; they stay in the queue", "export orders.dead dead.jsonl", func(c *call) error {
		write := c.exportToFile
		if c.file() == "" {
			write = func(f admin.Filter) (int, error) { return c.export(f, c.out) }
		}
		n, err := write(f)
		if err == nil {
			render.Linef(c.errOut, "Exported %s.", messages(n))
		}
		return err
	})
	t.addSelector(cmd, &f)
	return cmd
}

// exportToFile never replaces a file, which may be the only copy of messages that have been deleted since.
func (c *call) exportToFile(f admin.Filter) (int, error) {
	file, err := os.OpenFile(c.file(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, exit.Data.Errorf("%w; name a new file in a directory that you can write to", err)
	}
	n, err := c.export(f, file)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return 0, errors.Join(err, os.Remove(c.file()))
	}
	return n, nil
}

func (c *call) export(f admin.Filter, to io.Writer) (n int, err error) {
	response, err := c.broker.Stream(c.ctx, c.request("export", f))
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	w, bar := bufio.NewWriterSize(to, 64<<10), c.progress("exporting")
	defer func() { _ = bar.Clear() }()
	for lines := bufio.NewReader(response.Body); ; n++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return n, w.Flush()
		} else if err != nil {
			return n, errors.Join(fmt.Errorf("the export was cut short after %s: %w", messages(n), err), w.Flush())
		}
		if err := render.JSON(w, json.RawMessage(line), ""); err != nil {
			return n, err
		}
		_ = bar.Add(1)
	}
}

func (t *tool) importMessages() *cobra.Command {
	var first int
	cmd := t.command("import QUEUE [FILE]", "Append the messages of a JSON Lines file, or of standard input", "import orders dead.jsonl", func(c *call) error {
		if first < 1 {
			return exit.Usage.Errorf("--from-line must be 1 or more")
		}
		if c.file() == "" {
			return c.importLines(c.in, first)
		}
		file, err := os.Open(c.file())
		if err != nil {
			return exit.Data.Errorf("%w", err)
		}
		defer file.Close()
		return c.importLines(file, first)
	})
	cmd.Flags().IntVar(&first, "from-line", 1, "start at the line of this `number`, to go on after a stop")
	return cmd
}

// importer sends lines in batches, each confirmed before the next.
type importer struct {
	*call
	batch    []byte
	lines    int // in the batch
	next     int // the number of the first line that is not confirmed
	imported int
}

func (c *call) importLines(from io.Reader, first int) (err error) {
	im, bar := &importer{call: c, next: first}, c.progress("importing")
	lines := bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	number := 0
	for err == nil && lines.Scan() {
		if number++; number < first {
			continue
		}
		if im.lines == batchLines || im.lines > 0 && len(im.batch)+len(lines.Bytes()) > batchBytes {
			err = im.send()
			_ = bar.Set(im.imported)
		}
		im.batch, im.lines = append(append(im.batch, lines.Bytes()...), '\n'), im.lines+1
	}
	if err == nil {
		err = im.send()
	}
	_ = bar.Clear()
	switch {
	case err != nil:
	case lines.Err() != nil:
		err = im.stopped(exit.Data.Errorf("%w", lines.Err()))
	case number+1 < first:
		err = exit.Data.Errorf("--from-line is %d, and the input has %d lines", first, number)
	}
	if err == nil || im.imported > 0 {
		render.Linef(c.out, "Imported %s.", messages(im.imported))
	}
	return err
}

func (im *importer) send() error {
	var result admin.MessageImport
	err := im.post("import", im.batch, &result)
	// A proxy's 5xx does not say whether the broker took the batch.
	switch refusal, refused := errors.AsType[*client.Refusal](err); {
	case client.IsUnreachable(err), refused && refusal.Status < http.StatusInternalServerError:
		if im.imported == 0 {
			return err
		}
		return im.stopped(err)
	case err != nil:
		return fmt.Errorf("lines %d to %d were sent and not confirmed: %w; --from-line %d goes on, and may repeat those",
			im.next, im.next+im.lines-1, err, im.next)
	}
	if im.imported += result.Imported; result.Error != "" {
		im.next += result.Line - 1
		return im.stopped(exit.Data.Errorf("%s", result.Error))
	}
	im.next, im.batch, im.lines = im.next+im.lines, im.batch[:0], 0
	return nil
}

func (im *importer) stopped(cause error) error {
	return fmt.Errorf("stopped at line %d: %w; when that is mended, go on with --from-line %d", im.next, cause, im.next)
}
