// Package s3test starts SeaweedFS's S3 server for a test, on loopback only and
// with its telemetry off.
package s3test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

const (
	// Bucket exists, empty, when Start returns.
	Bucket = "tables"
	// CatalogPrefix is also the bucket of the catalog's tables.
	CatalogPrefix = "lake"

	accessKey, secretKey = "test-access", "test-secret"
	region               = "us-east-1"
)

// Server is a running S3 server.
type Server struct {
	Endpoint string
	Client   *s3.Client
	// Catalog is the URL of its Iceberg REST catalog, if it has one.
	Catalog string

	master string // its address
}

// Env returns NAME=VALUE settings that point the AWS SDK at an endpoint with the
// test keys, and keep it from the user's own settings and the metadata service.
func Env(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_S3=" + endpoint, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_SESSION_TOKEN=",
		"AWS_REGION=" + region, "AWS_PROFILE=", "AWS_CA_BUNDLE=", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Setenv applies Env to this process, and so to its children, for one test.
func Setenv(t testing.TB, endpoint string) {
	for _, setting := range Env(endpoint) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

// Start runs a server until the test ends. It may hold back writes in its first
// 15 s, so share one between subtests, and start it before t.Parallel.
func Start(t testing.TB) *Server {
	t.Helper()
	return startOnFreePorts(t, false)
}

// StartWithCatalog is Start with an Iceberg REST catalog, whose prefix is CatalogPrefix
// and whose requests are signed for the service s3.
func StartWithCatalog(t testing.TB) *Server {
	t.Helper()
	s := startOnFreePorts(t, true)
	shell := exec.CommandContext(t.Context(), testutil.Weed(t), "shell", "-master="+s.master)
	shell.Env = []string{"HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true"}
	shell.Stdin = strings.NewReader("s3tables.bucket -create -name " + CatalogPrefix + " -account 000000000000\n")
	if said, err := shell.CombinedOutput(); err != nil || bytes.Contains(said, []byte("error:")) {
		t.Fatalf("weed shell: %v\n%s", err, said)
	}
	return s
}

func startOnFreePorts(t testing.TB, hasCatalog bool) *Server {
	t.Helper()
	// Another process may take a port between its choice and its use.
	for attempt := 1; ; attempt++ {
		s, err := start(t, hasCatalog)
		if err == nil {
			return s
		}
		if attempt == 3 || !strings.Contains(err.Error(), "address already in use") {
			t.Fatalf("SeaweedFS did not start: %v", err)
		}
	}
}

func start(t testing.TB, hasCatalog bool) (*Server, error) {
	weed, dir := testutil.Weed(t), t.TempDir()
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List", "Tagging"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, accessKey, secretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		return nil, err
	}
	args := []string{
		"-logtostderr", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-dir=" + dir, "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=64MiB",
		"-s3", "-s3.config=s3.json", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	ports := freePorts(t, 9)
	s := &Server{Endpoint: "http://127.0.0.1:" + ports[0], master: "127.0.0.1:" + ports[2] + "." + ports[3]}
	if hasCatalog {
		s.Catalog = "http://127.0.0.1:" + ports[8]
	} else {
		ports[8] = "0"
	}
	args = append(args, "-s3.port.iceberg="+ports[8])
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, "-"+service+".port="+ports[2*i], "-"+service+".port.grpc="+ports[2*i+1])
	}
	var log bytes.Buffer
	cmd := exec.Command(weed, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
	cmd.Env = []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	running, exited := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait()
		exited()
	}()
	stop := sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		<-running.Done()
		// No flag moves these sockets.
		for i, service := range []string{"s3", "master", "volume", "filer"} {
			_ = os.Remove("/tmp/seaweedfs-" + service + "-grpc-" + ports[2*i+1] + ".sock")
		}
	})
	t.Cleanup(stop)

	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, UsePathStyle: true, Region: region, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secretKey, ""),
	})
	if err := s.await(running); err != nil {
		stop()
		return nil, fmt.Errorf("%w\n%s", err, &log)
	}
	return s, nil
}

func freePorts(t testing.TB, n int) []string {
	ports := make([]string, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		ports[i] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// await waits until the server can store an object, which is later than it listens.
func (s *Server) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		_, _ = s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(Bucket)})
		err := s.put(ctx, "ready", make([]byte, 64<<10))
		if err == nil {
			_, err = s.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: aws.String(Bucket), Key: aws.String("ready")})
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (s *Server) put(ctx context.Context, key string, data []byte) error {
	_, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: aws.String(Bucket), Key: &key, Body: bytes.NewReader(data)})
	return err
}

// Put stores an object in Bucket, and returns its s3:// URL.
func (s *Server) Put(t testing.TB, key string, data []byte) string {
	t.Helper()
	if err := s.put(t.Context(), key, data); err != nil {
		t.Fatal(err)
	}
	return "s3://" + Bucket + "/" + key
}
