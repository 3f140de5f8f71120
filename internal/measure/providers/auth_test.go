package providers

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
)

func issue(token string) answer {
	return answer{header: map[string]string{"Content-Type": "application/json"}, body: `{"access_token":"` + token + `","token_type":"bearer","expires_in":3600}`}
}

func oauth2Of(issuer *server) string {
	return `oauth2: {tokenUrl: ` + issuer.URL + `, clientId: client, clientSecret: "client-secret\n", scopes: [read, all]}`
}

func useAWSKeys(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "AKIDTEST")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "aws-secret-key")
	t.Setenv("AWS_REGION", "eu-west-1")
}

func TestWhichAuthorizationWins(t *testing.T) {
	useAWSKeys(t)
	const header, basic, sigv4 = "headers: [{key: authorization, value: Own}], ", `basicAuth: {username: user, password: "pass\n"}, `, "sigv4: {region: us-east-2}, "
	oauth2 := oauth2Of(serve(t, issue("token-1")))
	for _, test := range []struct{ fields, prometheus, web string }{
		{"", "", ""},
		{"authentication: {" + basic + "}", "Basic dXNlcjpwYXNz", "Basic dXNlcjpwYXNz"},
		{"authentication: {" + basic + oauth2 + "}", "Bearer token-1", "Bearer token-1"},
		{"authentication: {" + basic + sigv4 + "}", "AWS4-HMAC-SHA256", "AWS4-HMAC-SHA256"},
		{"authentication: {" + sigv4 + oauth2 + "}", "AWS4-HMAC-SHA256", "Bearer token-1"},
		{header + "authentication: {" + basic + sigv4 + "}", "Own", "Own"},
		{header + "authentication: {" + oauth2 + "}", "Own", "Bearer token-1"},
	} {
		for provider, want := range map[string]string{"prometheus: {address: $URL, query: up, ": test.prometheus, "web: {url: $URL, ": test.web} {
			backend := serve(t, answer{body: emptyVector})
			mustFetch(t, callOf(t, provider+test.fields+"}", backend.URL, nil))
			got, _, _ := strings.Cut(backend.seen()[0].Header.Get("Authorization"), " Credential=")
			assert.Equal(t, want, got, provider+test.fields)
		}
	}
}

func TestOAuth2TokenIsSharedUntilItIsRefused(t *testing.T) {
	issuer, client := serve(t, issue("token-1"), issue("token-2")), newClient(t, config.Providers{})
	provider := `web: {url: $URL, headers: [{key: X-Tenant, value: a}], authentication: {` + oauth2Of(issuer) + `}}`
	backend := serve(t, answer{body: "1"})
	var calls sync.WaitGroup
	for range 8 {
		call := callOf(t, provider, backend.URL, nil)
		calls.Go(func() {
			_, err := fetch(t, client, call)
			assert.NoError(t, err)
			assertScrubbed(t, call, "token-1", "client-secret")
		})
	}
	calls.Wait()
	require.Len(t, issuer.seen(), 1)
	asked := issuer.seen()[0]
	id, password, _ := asked.BasicAuth()
	assert.Equal(t, []string{"client", "client-secret", "grant_type=client_credentials&scope=read+all"}, []string{id, password, asked.body})
	assert.Empty(t, asked.Header.Get("X-Tenant"), "the query's headers stay with the query")

	revoking := serve(t, answer{status: 401}, answer{body: "1"})
	_, err := fetch(t, client, callOf(t, provider, revoking.URL, nil))
	require.NoError(t, err)
	assert.Equal(t, "Bearer token-2", revoking.seen()[1].Header.Get("Authorization"))
}

func TestOAuth2Refusals(t *testing.T) {
	ask := func(refusal answer) error {
		provider := `web: {url: $URL, authentication: {` + oauth2Of(serve(t, refusal)) + `}}`
		_, err := fetch(t, newClient(t, config.Providers{}), callOf(t, provider, serve(t, answer{}).URL, nil))
		return err
	}
	assert.ErrorContains(t, ask(answer{status: 400, body: "client-secret is wrong"}), "getting an OAuth2 token: HTTP 400 Bad Request: ***** is wrong")
	assert.Equal(t, unstatedWait, retryOf(t, ask(answer{status: 429})).After)
}

func TestSigV4CoversTheRequestAsItArrives(t *testing.T) {
	useAWSKeys(t)
	sts := serve(t, answer{body: `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASIAROLE</AccessKeyId>
<SecretAccessKey>role-secret</SecretAccessKey><SessionToken>role-session</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>
</Credentials></AssumeRoleResult></AssumeRoleResponse>`})
	t.Setenv("AWS_ENDPOINT_URL", sts.URL)
	backend := serve(t, answer{status: 405}, answer{body: emptyVector})
	call := callOf(t, `prometheus: {address: $URL/workspaces/w, query: "a + b", authentication: {sigv4: {roleArn: "arn:aws:iam::1:role/read"}}}`, backend.URL, nil)
	// The allow-list has the workspace only: the SDK's own look-ups are not the template's.
	_, err := fetch(t, newClient(t, config.Providers{AllowHosts: []string{backend.Listener.Addr().String()}}), call)
	require.NoError(t, err)

	require.Len(t, sts.seen(), 1)
	assert.Contains(t, sts.seen()[0].body, "RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fread")
	assertScrubbed(t, call, "role-secret", "role-session")
	require.Len(t, backend.seen(), 2)
	for _, got := range backend.seen() {
		again, err := http.NewRequest(got.Method, backend.URL+got.RequestURI, strings.NewReader(got.body))
		require.NoError(t, err)
		if got.body != "" {
			again.Header.Set("Content-Type", got.Header.Get("Content-Type"))
		}
		at, err := time.Parse("20060102T150405Z", got.Header.Get("X-Amz-Date"))
		require.NoError(t, err)
		digest, role := sha256.Sum256([]byte(got.body)), aws.Credentials{AccessKeyID: "ASIAROLE", SecretAccessKey: "role-secret", SessionToken: "role-session"}
		require.NoError(t, v4.NewSigner().SignHTTP(t.Context(), role, again, hex.EncodeToString(digest[:]), "aps", "eu-west-1", at))
		assert.Equal(t, again.Header.Get("Authorization"), got.Header.Get("Authorization"), got.Method)
	}
}

func TestALeftoverSigV4Block(t *testing.T) {
	const sigv4, basic = "sigv4: {region: us-east-2, profile: absent}", ", basicAuth: {username: user, password: pass}"
	for _, provider := range []string{"prometheus: {address: $URL, query: up, authentication: {", "web: {url: $URL, authentication: {"} {
		ask := func(t *testing.T, fields string, answers ...answer) (authorization, warning string) {
			backend := serve(t, append(answers, answer{body: emptyVector})...)
			reading := mustFetch(t, callOf(t, provider+fields+"}}", backend.URL, nil))
			authorization, _, _ = strings.Cut(backend.seen()[len(answers)].Header.Get("Authorization"), "/")
			return authorization, reading.Metadata[plan.KeyWarning]
		}
		t.Run("with no AWS credentials", func(t *testing.T) {
			authorization, warning := ask(t, sigv4)
			assert.Empty(t, authorization)
			assert.Contains(t, warning, "the request went unsigned")
			authorization, _ = ask(t, sigv4+basic)
			assert.Equal(t, "Basic dXNlcjpwYXNz", authorization)

			amazon := serve(t, answer{body: emptyVector})
			_, err := fetch(t, newClient(t, config.Providers{}), callOf(t, provider+sigv4+"}}", amazon.URL+"/aps-workspaces", nil))
			assert.ErrorContains(t, err, "sigv4: getting AWS credentials")
			assert.Empty(t, amazon.seen())
		})
		t.Run("with credentials but no such profile", func(t *testing.T) {
			useAWSKeys(t)
			authorization, warning := ask(t, sigv4)
			assert.Equal(t, "AWS4-HMAC-SHA256 Credential=AKIDTEST", authorization)
			assert.Contains(t, warning, `no AWS profile "absent"`)
			authorization, warning = ask(t, sigv4+basic, answer{status: 401})
			assert.Equal(t, "Basic dXNlcjpwYXNz", authorization)
			assert.Contains(t, warning, "sent again unsigned")
		})
	}
}
