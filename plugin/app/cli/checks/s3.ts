/**
 * Checks that state_url can be read and written, and that its server supports the conditional writes that the election
 * needs.
 */
import { AwsCloud } from '../../../adapters/aws/index.js';
import { StateBucket } from '../../../adapters/s3/bucket.js';
import { S3State } from '../../../adapters/s3/state.js';
import { countUpstreams } from '../../../controller/gateway-record.js';
import { systemClock } from '../../../lib/clock.js';
import { messageOf } from '../../../lib/log.js';
import { failureOf } from '../../../model/cloud.js';
import type { AwsSettings, StateLocation } from '../../../model/settings.js';
import { type Check, failed, ok } from './check.js';

const CHECK = 'state-url';
/** No controller writes this object, and no object has this ETag. */
const [ABSENT, NO_ETAG] = ['doctor.json', `"${'0'.repeat(32)}"`];
const DAMAGE_MEND = 'The leader sets what is damaged aside and makes it anew. Repeat any freeze or ejection.';

export async function checkStateUrl(location: StateLocation, aws: AwsSettings): Promise<Check[]> {
  const cloud = new AwsCloud(aws, { clock: systemClock, observe: () => {} });
  const bucket = new StateBucket(cloud, location);
  const state = new S3State(bucket);
  try {
    const { items, gaps } = state.listOf(await state.read());
    // Without s3:ListBucket, S3 denies the read of an absent object, so a controller could not recover from a loss.
    await bucket.read(ABSENT);
    if ((await bucket.write(ABSENT, '{}', NO_ETAG)) !== undefined) {
      const mend = `Use a server that has conditional writes, and delete ${bucket.urlOf(ABSENT)}.`;
      return [failed(CHECK, 'the server ignores If-Match, so two replicas could lead at once', mend)];
    }
    return [
      ok(CHECK, `${bucket.urlOf('')} can be written, and holds ${countUpstreams(items)}`),
      ...gaps.map((gap) => failed(CHECK, gap, DAMAGE_MEND)),
    ];
  } catch (error) {
    const mend =
      failureOf(error).reason === 'AuthorizationError'
        ? `Allow s3:GetObject and s3:PutObject on ${location.bucket}/${location.prefix}*, and s3:ListBucket on the bucket.`
        : "Check that the bucket exists, that state_region is the bucket's region, and which credentials are in use.";
    return [failed(CHECK, messageOf(error), mend)];
  } finally {
    cloud.close();
  }
}
