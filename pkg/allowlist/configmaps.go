package allowlist

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A list that is too large for one ConfigMap is an index and its parts. Parts are immutable and named
// after their content, and the index is written last, so a list changes all at once.
const (
	// PartsKey is the key under which an index names its parts, one a line.
	PartsKey = "plinth.parts"
	// Label marks a list's ConfigMaps. Its value is the index's name.
	Label = "plinth.dev/list"

	partInfix  = "-part-"
	digestsKey = "digests"
	extrasKey  = "keylime.json"
	// maxPart leaves room under the 256 KiB that a client-side `kubectl apply` can store in its
	// annotation, where each line break takes two bytes.
	maxPart = 240 << 10
)

// IsPart reports whether name could be a part of the list called index.
func IsPart(index, name string) bool { return strings.HasPrefix(name, index+partInfix) }

// ConfigMaps returns the list as ConfigMaps that `kubectl apply` takes, with the one called name last.
// A digest's part follows from the digest alone, so a small change to a list changes few parts.
func (l *List) ConfigMaps(namespace, name string) ([]*corev1.ConfigMap, error) {
	if problems := append(validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(name)...); len(problems) > 0 {
		return nil, fmt.Errorf("%q cannot name a list: %s", name, problems[0])
	}
	configMap := func(called string, data map[string]string) *corev1.ConfigMap {
		return &corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: called, Labels: map[string]string{Label: name}},
			Data:       data,
		}
	}
	index := configMap(name, map[string]string{})
	extras, err := l.extras()
	if err != nil {
		return nil, err
	}
	if extras != nil {
		index.Data[extrasKey] = string(extras)
	}
	shards := l.shards()
	if len(shards) == 1 && len(shards[0])+len(extras) <= maxPart {
		index.Data[digestsKey] = shards[0]
		return []*corev1.ConfigMap{index}, nil
	}
	var all []*corev1.ConfigMap
	for _, shard := range shards {
		sum := sha256.Sum256([]byte(shard))
		part := configMap(name+partInfix+hex.EncodeToString(sum[:8]), map[string]string{digestsKey: shard})
		part.Immutable = new(true)
		all = append(all, part)
		index.Data[PartsKey] += part.Name + "\n"
	}
	return append(all, index), nil
}

// shards returns the digests as sorted lines, in the fewest texts, a power of two, that each fit a part.
func (l *List) shards() []string {
	type line struct {
		text string
		hash uint32
	}
	lines := make([]line, 0, l.Len())
	for digest := range l.Digests() {
		lines = append(lines, line{hex.EncodeToString(digest) + "\n", crc32.ChecksumIEEE(digest)})
	}
	count := uint32(1)
	for ; count < 4096; count *= 2 {
		sizes := make([]int, count)
		for _, line := range lines {
			sizes[line.hash%count] += len(line.text)
		}
		if slices.Max(sizes) <= maxPart {
			break
		}
	}
	groups := make([][]string, count)
	for _, line := range lines {
		groups[line.hash%count] = append(groups[line.hash%count], line.text)
	}
	shards := make([]string, count)
	for i, group := range groups {
		slices.Sort(group)
		shards[i] = strings.Join(group, "")
	}
	return shards
}

// File is one key of a ConfigMap.
type File struct {
	ConfigMap, Key, Content string
}

// String names the file in messages.
func (f File) String() string { return fmt.Sprintf("ConfigMap %s, key %s", f.ConfigMap, f.Key) }

// ReadFiles is Read for each of files.
func (l *List) ReadFiles(files []File) error {
	for _, file := range files {
		if err := l.Read([]byte(file.Content)); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}

// Files returns every key of the ConfigMap called name, and of its parts if it is an index.
func Files(name string, get func(name string) (*corev1.ConfigMap, error)) ([]File, error) {
	var files []File
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		configMap, err := get(queue[0])
		if err != nil {
			return nil, fmt.Errorf("ConfigMap %s: %w", queue[0], err)
		}
		for _, key := range slices.Sorted(maps.Keys(configMap.BinaryData)) {
			files = append(files, File{queue[0], key, string(configMap.BinaryData[key])})
		}
		for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
			if key != PartsKey || queue[0] != name {
				files = append(files, File{queue[0], key, configMap.Data[key]})
				continue
			}
			for _, part := range union(strings.Fields(configMap.Data[key]), nil) {
				if !IsPart(name, part) {
					return nil, fmt.Errorf("ConfigMap %s names the part %.80q, which does not start with %s", name, part, name+partInfix)
				}
				queue = append(queue, part)
			}
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("ConfigMap %s has no keys", name)
	}
	return files, nil
}
