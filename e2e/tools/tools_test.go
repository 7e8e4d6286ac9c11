package tools

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"plinth.dev/plinth/e2e/process"
)

const program = "#!/bin/sh\necho widget v1.2.3\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bareMachine returns an empty store, on a machine whose PATH has only the scripts.
func bareMachine(t *testing.T, scripts map[string]string) store {
	t.Helper()
	bin := t.TempDir()
	for name, script := range scripts {
		must(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o755))
	}
	t.Setenv("PATH", bin)
	return store{dir: t.TempDir(), progress: t.Output()}
}

func widget() Tool {
	return Tool{Name: "widget", Version: "1.2.3", conda: "widgets", fits: exactly("1.2.3")}
}

// published returns a widget whose maker serves the file, with sums, and counts its downloads.
func published(t *testing.T, file string, content []byte, sums string) (Tool, *atomic.Int32) {
	t.Helper()
	var downloads atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("/sums", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, sums) })
	mux.HandleFunc("/"+file, func(w http.ResponseWriter, _ *http.Request) { downloads.Add(1); _, _ = w.Write(content) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	tool := widget()
	tool.release = &release{folder: server.URL, file: file, sums: "sums"}
	return tool, &downloads
}

func wantProgram(t *testing.T, s store, tool Tool) {
	t.Helper()
	path, err := s.get(t.Context(), tool)
	if err != nil {
		t.Error(err)
	} else if got, _ := os.ReadFile(path); string(got) != program {
		t.Errorf("%s holds %q", path, got)
	}
}

func wantOnlyTheLock(t *testing.T, s store) {
	t.Helper()
	if entries, _ := os.ReadDir(s.dir); len(entries) != 1 {
		t.Errorf("the store holds %v", entries)
	}
}

func TestPATHIsUsedOnlyIfTheVersionFits(t *testing.T) {
	for version, fits := range map[string]bool{"v1.2.3": true, "v1.2.30": false, "v11.2.3": false, "v1.3.0": false} {
		s := bareMachine(t, map[string]string{"widget": "echo widget " + version + "; exit 1"})
		if _, err := s.get(t.Context(), widget()); (err == nil) != fits {
			t.Errorf("%s: got %v", version, err)
		}
	}
	for version, fits := range map[string]bool{"0.6.1": false, "0.7.1": true, "0.10.0": true, "1.0.0": true} {
		if Swtpm.fits.MatchString("TPM emulator version "+version+", Copyright") != fits {
			t.Errorf("swtpm %s: want fits=%v", version, fits)
		}
	}
}

func TestDownloadsAreCheckedAndUnpacked(t *testing.T) {
	var zipped, tarred bytes.Buffer
	zipWriter := zip.NewWriter(&zipped)
	gzipWriter := gzip.NewWriter(&tarred)
	tarWriter := tar.NewWriter(gzipWriter)
	for _, file := range [][2]string{{"LICENSE", "terms"}, {"widget", program}} {
		entry, err := zipWriter.Create(file[0])
		must(t, err)
		must(t, tarWriter.WriteHeader(&tar.Header{Name: "widget-1.2.3/" + file[0], Size: int64(len(file[1]))}))
		fmt.Fprint(entry, file[1])
		fmt.Fprint(tarWriter, file[1])
	}
	must(t, errors.Join(zipWriter.Close(), tarWriter.Close(), gzipWriter.Close()))

	for file, content := range map[string][]byte{"widget": []byte(program), "w.zip": zipped.Bytes(), "w.tar.gz": tarred.Bytes()} {
		t.Run(file, func(t *testing.T) {
			sums := fmt.Sprintf("%064d  other\n%x  %s\n", 0, sha256.Sum256(content), file)
			if file == "widget" {
				sums = fmt.Sprintf("%x", sha256.Sum256(content))
			}
			s := bareMachine(t, nil)
			altered, _ := published(t, file, append(content, 0), sums)
			if _, err := s.get(t.Context(), altered); err == nil || !strings.Contains(err.Error(), "has the SHA-256") {
				t.Errorf("an altered download: got %v", err)
			}
			unlisted, _ := published(t, file, content, "00  other\n")
			if _, err := s.get(t.Context(), unlisted); err == nil || !strings.Contains(err.Error(), "no checksum") {
				t.Errorf("a download with no checksum: got %v", err)
			}
			wantOnlyTheLock(t, s)

			tool, downloads := published(t, file, content, sums)
			var callers sync.WaitGroup
			for range 4 {
				callers.Go(func() { wantProgram(t, s, tool) })
			}
			if callers.Wait(); downloads.Load() != 1 {
				t.Errorf("four callers made %d downloads", downloads.Load())
			}
		})
	}
}

func TestMicromambaComesBeforeTheMaker(t *testing.T) {
	for name, test := range map[string]struct {
		script    string
		downloads int32
	}{
		"it works": {`[ "$8" = widgets=1.2.3 ] && mkdir -p "$4/bin" && printf '` + program + `' > "$4/bin/widget" && chmod +x "$4/bin/widget"`, 0},
		"it fails": {`mkdir -p "$4/bin"; echo half > "$4/bin/widget"; chmod +x "$4/bin/widget"; exit 1`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			tool, downloads := published(t, "widget", []byte(program), fmt.Sprintf("%x", sha256.Sum256([]byte(program))))
			wantProgram(t, bareMachine(t, map[string]string{"micromamba": test.script}), tool)
			if downloads.Load() != test.downloads {
				t.Errorf("there were %d downloads", downloads.Load())
			}
		})
	}
}

func TestTheSystemsPackageManager(t *testing.T) {
	s := bareMachine(t, map[string]string{
		"sudo": `program=$1; shift; exec "$(dirname "$0")/$program" "$@"`,
		"apt-get": `[ "$1" = update ] && exit 100
			[ "$4" = widget-tools ] && cd "$(dirname "$0")" && printf '` + program + `' > widget && chmod +x widget`,
	})
	tool := widget()
	tool.system = map[string][]string{"apt-get": {"widget-tools"}}
	wantProgram(t, s, tool)
}

func TestAnInterruptLeavesNothing(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	s := bareMachine(t, map[string]string{"micromamba": fmt.Sprintf(`mkdir -p "$4"; sleep 600 & echo $! > %[1]q.new; mv %[1]q.new %[1]q; wait`, pidFile)})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	result := make(chan error)
	go func() { _, err := s.get(ctx, widget()); result <- err }()
	var pid []byte
	must(t, process.Poll(t.Context(), "the installer's child", func(context.Context) (err error) { pid, err = os.ReadFile(pidFile); return err }))
	interrupt()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantOnlyTheLock(t, s)
	must(t, process.Poll(t.Context(), "the installer's child to end", func(context.Context) error {
		// A process that has ended has no program, even before it is reaped.
		if _, err := os.Readlink("/proc/" + strings.TrimSpace(string(pid)) + "/exe"); err == nil {
			return errors.New("it runs")
		}
		return nil
	}))
}
