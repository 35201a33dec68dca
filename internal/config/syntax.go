package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

const blanks = " \t"

// includeKey marks the entry of an include line; no real key is empty.
const includeKey = ""

var (
	assignment = regexp.MustCompile(`^((?:[\w-]|\\\.)+(?:\.(?:[\w-]|\\\.)+)*)[ \t]*=[ \t]*`)
	include    = regexp.MustCompile(`^include[ \t]+([^\s#=]+)`)
)

// scan splits a file into entries. Each line is blank or one of these, and may
// end in a # comment:
//
//	key = value up to a # or the end of the line
//	key = 'value without a single quote'
//	key = '''value'''
//	include pattern
//
// Its errors do not quote the line, which may be part of a password.
func scan(file, text string) ([]entry, error) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	// A lone CR would silently hide the next line in a value or a comment.
	if i := strings.IndexAny(text, "\r\x00"); i >= 0 {
		return nil, fmt.Errorf("%s:%d: unexpected control character; save the file as UTF-8 with LF or CRLF line ends",
			file, 1+strings.Count(text[:i], "\n"))
	}
	var entries []entry
	for line := 1; text != ""; {
		e := entry{file: file, line: line}
		rest, err := e.scanLine(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.place(), err)
		}
		if e.key != includeKey || e.value != "" {
			entries = append(entries, e)
		}
		line += strings.Count(text[:len(text)-len(rest)], "\n")
		text = rest
	}
	return entries, nil
}

// scanLine fills e from the start of text and returns what follows the line.
func (e *entry) scanLine(text string) (rest string, err error) {
	text = strings.TrimLeft(text, blanks)
	if match := assignment.FindStringSubmatch(text); match != nil {
		e.key = strings.ReplaceAll(match[1], `\.`, ".")
		if text, err = e.scanValue(text[len(match[0]):]); err != nil {
			return "", fmt.Errorf("%s: %w", e.key, err)
		}
	} else if match := include.FindStringSubmatch(text); match != nil {
		e.value, text = match[1], text[len(match[0]):]
	}
	left, rest, _ := strings.Cut(strings.TrimLeft(text, blanks), "\n")
	switch {
	case left == "" || left[0] == '#':
		return rest, nil
	case e.key != "":
		return "", fmt.Errorf("%s: text follows the closing quote; put a value that contains ' between ''' and '''", e.key)
	case strings.HasPrefix(left, "%") || strings.HasPrefix(left, "[{") || strings.TrimSpace(left) == "[":
		return "", errors.New("this looks like an Erlang rabbitmq.config; rewrite it as key = value lines")
	default:
		return "", errors.New("expected key = value; start a comment with #")
	}
}

func (e *entry) scanValue(text string) (rest string, err error) {
	var isQuoted bool
	if e.value, rest, isQuoted = quoted(text, "'''"); isQuoted {
		e.value = strings.Trim(e.value, "'\n")
	} else if e.value, rest, isQuoted = quoted(text, "'"); !isQuoted {
		end := strings.IndexAny(text, "#\n")
		if end < 0 {
			end = len(text)
		}
		e.value, rest = strings.TrimRight(text[:end], blanks), text[end:]
		e.cutAtHash = len(e.value) == end && strings.HasPrefix(rest, "#")
		if e.value == "" {
			return "", errors.New("the value is missing; put one that starts with # in single quotes")
		}
	}
	if !utf8.ValidString(e.value) {
		return "", errors.New("the value is not UTF-8; save the file in that encoding")
	}
	return rest, nil
}

func quoted(text, quote string) (value, rest string, ok bool) {
	if text, ok = strings.CutPrefix(text, quote); !ok {
		return "", "", false
	}
	return strings.Cut(text, quote)
}
