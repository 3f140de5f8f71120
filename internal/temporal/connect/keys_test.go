package connect_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/assay/assay/internal/temporal/connect"
)

const (
	oldKey = "an old key of at least thirty-two characters"
	newKey = "a new key of at least thirty-two characters"
)

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func keys(t *testing.T, contents ...string) connect.Keys {
	t.Helper()
	var files []string
	for _, content := range contents {
		files = append(files, file(t, content))
	}
	loaded, err := connect.LoadKeys(files)
	require.NoError(t, err)
	return loaded
}

func with(keys connect.Keys) converter.DataConverter {
	return converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), keys)
}

func seal(t *testing.T, keys connect.Keys) *commonpb.Payload {
	t.Helper()
	payload, err := with(keys).ToPayload("checkout")
	require.NoError(t, err)
	return payload
}

func TestWhichKeysReadAPayload(t *testing.T) {
	for name, test := range map[string]struct {
		writer, reader []string
		refusal        string
	}{
		"the same key":                        {[]string{oldKey}, []string{oldKey}, ""},
		"the same key, as an editor saves":    {[]string{oldKey}, []string{"\ufeff" + oldKey + "\r\n"}, ""},
		"a rotated key":                       {[]string{oldKey}, []string{newKey, oldKey}, ""},
		"only the first key encrypts":         {[]string{newKey, oldKey}, []string{newKey}, ""},
		"a payload from before there was one": {nil, []string{newKey}, ""},
		"a key that was dropped":              {[]string{oldKey}, []string{newKey}, "is not among --temporal-key-files"},
		"no key":                              {[]string{oldKey}, nil, "is not among --temporal-key-files"},
	} {
		t.Run(name, func(t *testing.T) {
			payload := seal(t, keys(t, test.writer...))
			require.Equal(t, test.writer == nil, strings.Contains(string(payload.GetData()), "checkout"))
			var value string
			err := with(keys(t, test.reader...)).FromPayload(payload, &value)
			if test.refusal != "" {
				require.ErrorContains(t, err, test.refusal)
				return
			}
			require.NoError(t, err)
			require.Equal(t, "checkout", value)
		})
	}
}

func TestStoredPayloadStillDecrypts(t *testing.T) {
	const stored = `{"metadata": {"encoding": "YmluYXJ5L2Fzc2F5LWVuY3J5cHRlZA==", "key-id": "MzljMjAxZGQ="},
		"data": "2Dh+rpIf40Lp4Hxz1+WxkzP0H2m7xxyMNONWlJIe5Ky1IXJqqpmJljSZerlPvvRVkfgFkhl3ORtucK0UN3DaQ98t6GZHeDzTqqzNQw=="}`
	payload := &commonpb.Payload{}
	require.NoError(t, protojson.Unmarshal([]byte(stored), payload))
	var value string
	require.NoError(t, with(keys(t, oldKey)).FromPayload(payload, &value))
	require.Equal(t, "checkout", value)
}

func TestEqualValuesDoNotLookEqual(t *testing.T) {
	key := keys(t, oldKey)
	require.NotEqual(t, seal(t, key).GetData(), seal(t, key).GetData())
}

func TestChangedPayloadIsRefused(t *testing.T) {
	key := keys(t, oldKey)
	payload := seal(t, key)
	payload.Data[len(payload.Data)-1] ^= 1
	require.ErrorContains(t, with(key).FromPayload(payload, new(string)), "is damaged")
	payload.Data = payload.Data[:5]
	require.ErrorContains(t, with(key).FromPayload(payload, new(string)), "is cut short")
}

func TestShortKeyIsRefusedAndNotQuoted(t *testing.T) {
	_, err := connect.LoadKeys([]string{file(t, "hunter2")})
	require.ErrorContains(t, err, "fewer than 32 characters")
	require.NotContains(t, err.Error(), "hunter2")
}

func TestEndpointAnswersOnlyTheUIAndPrograms(t *testing.T) {
	key := keys(t, oldKey)
	request, err := protojson.Marshal(&commonpb.Payloads{Payloads: []*commonpb.Payload{seal(t, key)}})
	require.NoError(t, err)
	for origin, want := range map[string]int{
		"":                             http.StatusOK,
		"https://temporal.example.com": http.StatusOK,
		"http://temporal.example.com":  http.StatusForbidden,
		"https://shop.example.com":     http.StatusForbidden,
	} {
		post, reply := httptest.NewRequest(http.MethodPost, "/decode", strings.NewReader(string(request))), httptest.NewRecorder()
		post.Header.Set("Origin", origin)
		key.Endpoint("", "https://Temporal.example.com/ui/").ServeHTTP(reply, post)
		require.Equal(t, want, reply.Code, origin)
		if want == http.StatusOK {
			decoded := &commonpb.Payloads{}
			require.NoError(t, protojson.Unmarshal(reply.Body.Bytes(), decoded))
			require.JSONEq(t, `"checkout"`, string(decoded.GetPayloads()[0].GetData()))
			require.Equal(t, origin, reply.Header().Get("Access-Control-Allow-Origin"))
		}
	}
}
