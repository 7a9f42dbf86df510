package sandbox

import (
	"os"
	"path/filepath"
	"testing"
)

const enterCache = `cd "${XDG_CACHE_HOME:-$HOME/.cache}"; `

func TestAChildsCacheWritesArePrivateExceptInSharedCaches(t *testing.T) {
	each(t, forks, func(s *scene) {
		cached := s.put(s.home, ".cache/uv/archive/module.py", "original")
		installed := filepath.Join(s.Project, "module.py")
		must(s, os.Link(cached, installed))
		s.put(s.home, ".cache/ms-playwright/chromium-1/chrome", "browser ")
		s.put(s.home, ".npm/_cacache/entry", "warm")
		h := s.start()
		s.run(h, "echo changed >~/.cache/uv/archive/module.py")
		s.run(h, "ln ~/.cache/uv/archive/module.py link && echo changed >link")
		s.prints(h, enterCache+`mkdir -p uv/archive tool; echo changed >uv/archive/module.py; echo own >tool/f; cat ms-playwright/*/chrome
			cd "${npm_config_cache:-$HOME/.npm}"; cat _cacache/entry; echo shared >_cacache/new; mkdir _npx`, "browser warm")
		must(s, h.Close(s.Context()))
		s.prints(s.start(), enterCache+"cat tool/f", "own\n")
		s.holds(installed, "original")
		s.holds(filepath.Join(s.home, ".npm/_cacache/new"), "shared\n")
		if exists(filepath.Join(s.home, ".cache/tool")) || exists(filepath.Join(s.home, ".npm/_npx")) {
			s.Error("a private cache write reached the user's cache")
		}
	})
}

func TestAnOverlayForkReadsEveryCacheWarm(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		source := s.put(s.home, ".cargo/registry/src/lib.rs", "crate ")
		s.put(s.home, ".cache/unknown/f", "warm")
		s.prints(s.start(), "cat ~/.cargo/registry/src/lib.rs ~/.cache/unknown/f; echo x >~/.cargo/registry/src/lib.rs", "crate warm")
		s.holds(source, "crate ")
	})
}

func TestTokensInCachesAreHiddenAndTheCacheStaysUsable(t *testing.T) {
	each(t, confined, func(s *scene) {
		s.put(s.home, ".cache/huggingface/token", madeUpKey)
		s.put(s.home, ".cache/huggingface/hub/model", "weights")
		h := s.start()
		s.denied(h, "cat ~/.cache/huggingface/token", "--readable")
		s.run(h, "mv ~/.cache/huggingface ~/.cache/moved")
		s.denied(h, "cat ~/.cache/moved/token", "")
		s.prints(h, enterCache+"mkdir new huggingface/new; echo x >huggingface/hub/other; cat huggingface/hub/model", "weights")
	})
}

func TestASharedCacheThatIsASymbolicLinkIsNotGranted(t *testing.T) {
	each(t, forks, func(s *scene) {
		victim := s.put(s.home, "documents/f", "old")
		s.put(s.home, ".cache/f", "")
		must(s, os.Symlink(filepath.Dir(victim), filepath.Join(s.home, ".cache/pip")))
		s.denied(s.start(), "echo x >~/.cache/pip/f", "")
		s.holds(victim, "old")
	})
}

func TestWritableSharesOneMoreCache(t *testing.T) {
	each(t, forks, func(s *scene) {
		entry := s.put(s.home, ".cache/tool/entry", "old")
		s.Writable = []string{filepath.Dir(entry)}
		s.ok(s.start(), enterCache+"echo new >tool/entry")
		s.holds(entry, "new\n")
	})
}
