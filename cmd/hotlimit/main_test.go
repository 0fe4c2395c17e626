package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const (
	hundred = `[{"resource": "/api/order", "count": 100}]`
	five    = "// 限流\r\n[{\"resource\": \"/api/order\", \"count\": 5},]\r\n"
	broken  = "[\n{\"resource\": \"/api/order\", \"count\": -1}]"
	secret  = "s3cr3t-word"
)

// A shell runs the command in this process.
type shell struct {
	t     *testing.T
	stdin string
	env   map[string]string
	// onOutput runs once, just before the first output: for push, between the read and the write.
	onOutput func()
}

type result struct {
	t              *testing.T
	args           []string
	status         int
	stdout, stderr string
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func (s shell) run(args ...string) result {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	var out io.Writer = &stdout
	if s.onOutput != nil {
		first := sync.OnceFunc(s.onOutput)
		out = writerFunc(func(p []byte) (int, error) {
			first()
			return stdout.Write(p)
		})
	}
	c := &cli{stdin: strings.NewReader(s.stdin), stdout: out, stderr: &stderr, getenv: func(name string) string { return s.env[name] }}
	status := c.run(s.t.Context(), args)
	if strings.Contains(stdout.String()+stderr.String(), secret) {
		s.t.Errorf("%q printed the password:\n%s%s", args, &stdout, &stderr)
	}
	return result{s.t, args, status, stdout.String(), stderr.String()}
}

func (s shell) piping(text string) shell {
	s.stdin = text
	return s
}

// want checks the status, and that each phrase is in one of the outputs.
func (r result) want(status int, phrases ...string) result {
	r.t.Helper()
	ok := r.status == status
	for _, phrase := range phrases {
		ok = ok && strings.Contains(r.stdout+r.stderr, phrase)
	}
	if !ok {
		r.t.Fatalf("%q: got status %d, want %d and %q\nstdout: %s\nstderr: %s", r.args, r.status, status, phrases, r.stdout, r.stderr)
	}
	return r
}

func (r result) wantExactly(status int, stdout, stderr string) {
	r.t.Helper()
	if r.status != status || r.stdout != stdout || r.stderr != stderr {
		r.t.Fatalf("%q\n got %d, %q, %q\nwant %d, %q, %q", r.args, r.status, r.stdout, r.stderr, status, stdout, stderr)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.json")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestCheck(t *testing.T) {
	const words = "  /api/order: at most 100 calls a second; the rest are refused\n"
	sh, good := shell{t: t}, writeFile(t, hundred)
	sh.run("check", good).wantExactly(0, good+": 1 rule\n"+words, "")
	sh.piping(`{"resource": "/api/order", "count": 100, "IimitApp": "default"}`).run("check", "-").wantExactly(0, "<stdin>: 1 rule\n"+words,
		`<stdin>:1:42: warning: rule 1 (/api/order): IimitApp: unknown field, ignored: it looks like "limitApp", and holds that field's default`+"\n")
	// A bad document does not hide the ones after it.
	sh.piping(broken).run("check", "-", good).wantExactly(1, good+": 1 rule\n"+words,
		"<stdin>:2:37: rule 1 (/api/order): count: expected 0, or a number from 0.000001 to 1e12, got -1\n")
	sh.piping(broken).run("check", good+".absent", "-").want(2, "no such file", "got -1")
	sh.piping("[]"+strings.Repeat(" ", 16<<20)).run("check", "-").want(1, "larger than 16 MiB")
}

func TestCheckConvertsToJSON(t *testing.T) {
	sh, good := shell{t: t}, writeFile(t, hundred)
	const want = `[
  {"resource":"/api/order","limitApp":"default","count":100,"grade":1},
  {"id":"a\u009bb","resource":"job","limitApp":"default","count":4,"grade":0}
]
`
	sh.piping(`{"id": "a\u009bb", "resource": "job", "threshold": 4, "metricType": 0}`).run("check", "--json", good, "-", good).wantExactly(0, want, "")
	sh.piping(want).run("check", "--json", "-").wantExactly(0, want, "")
	sh.piping("[]").run("check", "--json", "-").wantExactly(0, "[]\n", "")
	if got := sh.piping(broken).run("check", "--json", good, "-").want(1); got.stdout != "" {
		t.Errorf("printed some of the rules: %s", got.stdout)
	}
}

func TestDiff(t *testing.T) {
	sh := shell{t: t}
	old := writeFile(t, `[{"resource": "/api/order", "count": 100}, {"resource": "gone", "count": 1}]`)
	sh.piping(`[{"resource": "new", "count": 2, "grade": 0}, {"resource": "/api/order", "count": 5}]`).run("diff", old, "-").wantExactly(0,
		"added new: at most 2 calls in flight; the rest are refused\n"+
			"changed /api/order: 100 → 5 per second\n"+
			"removed gone: at most 1 call a second; the rest are refused\n", "")
	sh.run("diff", old, "file://"+old).wantExactly(0, "no rule changes\n", "")
	sh.piping(broken).run("diff", old, "-").want(1, "got -1")
	sh.run("diff", old+".absent", old).want(2, "no such file")
}

func TestWrongUse(t *testing.T) {
	const store = "etcd://127.0.0.1:1/rules" // never dialled
	for line, phrase := range map[string]string{
		"":                                     "Available Commands",
		"chek a":                               "Did you mean this?",
		"check":                                "usage: hotlimit check LOCATION...",
		"diff a":                               "accepts 2 arg(s)",
		"diff - -":                             "only once",
		"check --timeout 0 -":                  "above zero",
		"push - " + store + "/":                "several documents",
		"push " + store + " a":                 "the file comes first",
		"push --if-version= - " + store:        "is empty",
		"push - apollo://127.0.0.1:1/a/b/c":    "reading only",
		"get redis://127.0.0.1:1/a":            "not a kind of location",
		"get etcd://127.0.0.1:1":               "the form is etcd://host:2379/key",
		"get etcd:///rules":                    "the form is etcd://",
		"get " + store + "#x":                  "the form is etcd://",
		"get nacos://127.0.0.1:1/rules":        "the form is nacos://host:8848/GROUP/dataId",
		"get nacos://127.0.0.1:1/G/d?tenant=x": `unknown parameter "tenant"`,
		"get --ca-file absent.pem " + store:    "absent.pem",

		"get --password " + secret + " " + store:           "must be given together",
		"get --pasword=" + secret + " " + store:            "unknown flag: --pasword",
		"get -password=" + secret + " " + store:            "unknown shorthand flag",
		"get -p" + secret + " " + store:                    "unknown shorthand flag",
		"get " + store + "?password=" + secret:             `unknown parameter "password"`,
		"get etcd://root:" + secret + "@127.0.0.1:1/rules": "holds no credentials",
		"get etcd://root:1/" + secret + "@127.0.0.1:1/r":   "holds no credentials",
		"get etcd:/root:" + secret + "@127.0.0.1:1/rules":  "no such file",
		"etcd://root:" + secret + "@127.0.0.1:1/rules":     "unknown command",
	} {
		shell{t: t, stdin: hundred}.run(strings.Fields(line)...).want(2, phrase)
	}
}

func TestEveryVerbHasExamples(t *testing.T) {
	sh := shell{t: t, env: map[string]string{"HOTLIMIT_PASSWORD": secret}}
	for _, verb := range []string{"check", "get", "diff", "push"} {
		sh.run(verb, "--help").want(0, "Examples:\n  hotlimit "+verb)
	}
}
