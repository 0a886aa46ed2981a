// Package s3 lets a program open and write s3:// locations. Import it for its effect:
//
//	import _ "github.com/parquetfs/parquetfs/s3"
//
// Credentials, the region and the endpoint come from the AWS SDK's usual settings. A
// program that does not import this package does not link the SDK.
package s3

import _ "github.com/parquetfs/parquetfs/internal/store/s3" // it registers itself
