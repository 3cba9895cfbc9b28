/**
 * The SDK's packages, each loaded when first asked for. They are CommonJS, and `import` would first parse each for
 * its export names: for EC2 that doubles the time to load, and adds about 40 MB that the process keeps.
 */
import { createRequire } from 'node:module';
import type { AutoScalingClient } from '@aws-sdk/client-auto-scaling';
import type { CloudWatchClient } from '@aws-sdk/client-cloudwatch';
import type { EC2Client } from '@aws-sdk/client-ec2';
import type { ElasticLoadBalancingV2 } from '@aws-sdk/client-elastic-load-balancing-v2';
import type { S3Client } from '@aws-sdk/client-s3';
import type { SQSClient } from '@aws-sdk/client-sqs';
import { getOrInsert } from '../../lib/collections.js';

const require = createRequire(import.meta.url);

// The warning is about releases later than those we pin, and would be the one log line that is not JSON.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

/** `sqs.REGION.amazonaws.com`, or the older `[REGION.]queue.amazonaws.com`. */
const PUBLIC_SQS_HOST = /^(sqs\.[\w-]+|([\w-]+\.)?queue)\.amazonaws\.com(\.cn)?$/;

function lazy<Exports>(name: string): () => Exports {
  let exports: Exports | undefined;
  return () => (exports ??= require(name));
}

export const sdk = {
  ec2: lazy<typeof import('@aws-sdk/client-ec2')>('@aws-sdk/client-ec2'),
  elb: lazy<typeof import('@aws-sdk/client-elastic-load-balancing-v2')>('@aws-sdk/client-elastic-load-balancing-v2'),
  autoScaling: lazy<typeof import('@aws-sdk/client-auto-scaling')>('@aws-sdk/client-auto-scaling'),
  s3: lazy<typeof import('@aws-sdk/client-s3')>('@aws-sdk/client-s3'),
  cloudWatch: lazy<typeof import('@aws-sdk/client-cloudwatch')>('@aws-sdk/client-cloudwatch'),
  sqs: lazy<typeof import('@aws-sdk/client-sqs')>('@aws-sdk/client-sqs'),
  credentials: lazy<typeof import('@aws-sdk/credential-providers')>('@aws-sdk/credential-providers'),
  config: lazy<typeof import('@smithy/core/config')>('@smithy/core/config'),
  protocols: lazy<typeof import('@smithy/core/protocols')>('@smithy/core/protocols'),
};

/** What sends a signed request. The SDK calls it once for each attempt. */
export type Handler = Pick<EC2Client['config']['requestHandler'], 'handle'>;

export interface Keys {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
  readonly accountId?: string;
  readonly expiration?: Date;
}

export interface ClientConfig {
  readonly region: string;
  /** The AWS profile whose settings apply, such as `endpoint_url`. */
  readonly profile: string | undefined;
  readonly credentials: Keys;
  readonly requestHandler: Handler;
}

/** One client for each service, made when first asked for. Making one costs more than a call does. */
export class Clients {
  readonly config: ClientConfig;
  #ec2: EC2Client | undefined;
  #elb: ElasticLoadBalancingV2 | undefined;
  #autoScaling: AutoScalingClient | undefined;
  #s3: S3Client | undefined;
  #cloudWatch: CloudWatchClient | undefined;
  /** By the origin of the queue's URL. */
  readonly #sqs = new Map<string, SQSClient>();

  constructor(config: ClientConfig) {
    this.config = config;
  }

  get ec2(): EC2Client {
    this.#ec2 ??= new (sdk.ec2().EC2Client)({ ...this.config });
    return this.#ec2;
  }

  get elb(): ElasticLoadBalancingV2 {
    this.#elb ??= new (sdk.elb().ElasticLoadBalancingV2)({ ...this.config });
    return this.#elb;
  }

  get autoScaling(): AutoScalingClient {
    this.#autoScaling ??= new (sdk.autoScaling().AutoScalingClient)({ ...this.config });
    return this.#autoScaling;
  }

  get s3(): S3Client {
    if (this.#s3) return this.#s3;
    // undici cannot send `Expect`, and the SDK cannot check a body that we read in its place.
    const options = { expectContinueHeader: false, responseChecksumValidation: 'WHEN_REQUIRED' } as const;
    this.#s3 = new (sdk.s3().S3Client)({ ...this.config, ...options });
    // An endpoint that AWS_ENDPOINT_URL or the profile names seldom has a host name for each bucket.
    const usual = this.#s3.config.endpointProvider;
    this.#s3.config.endpointProvider = (params, context) =>
      usual({ ...params, ForcePathStyle: params.Endpoint !== undefined }, context);
    return this.#s3;
  }

  get cloudWatch(): CloudWatchClient {
    // A full batch is under the limit of 1 MB as it is, and not every endpoint that stands in for AWS reads gzip.
    this.#cloudWatch ??= new (sdk.cloudWatch().CloudWatchClient)({ ...this.config, disableRequestCompression: true });
    return this.#cloudWatch;
  }

  /**
   * Calls go to the host of the queue's URL, such as a FIPS or VPC endpoint, unless AWS_ENDPOINT_URL or the profile
   * names an endpoint. For a public host the SDK chooses, so that AWS_USE_FIPS_ENDPOINT and the like still apply.
   */
  sqs(queueUrl: string): SQSClient {
    const { origin, host } = new URL(queueUrl);
    return getOrInsert(this.#sqs, origin, () => {
      // The SDK's own option for this would override AWS_ENDPOINT_URL, and print a warning on every call.
      const client = new (sdk.sqs().SQSClient)({ ...this.config, useQueueUrlAsEndpoint: false });
      const usual = client.config.endpointProvider;
      client.config.endpointProvider = (params, context) =>
        params.Endpoint || PUBLIC_SQS_HOST.test(host) ? usual(params, context) : { url: new URL(origin) };
      return client;
    });
  }
}
