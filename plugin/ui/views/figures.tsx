/** An upstream's main numbers as they are now. */
import type { JSX } from 'preact';
import type { Overview } from '../../model/status.js';
import { latency, percent, rate, shown, whole } from '../facts/words.js';
import { Ago } from './parts.js';

export function Figures({ upstream, isMeasured }: { upstream: Overview; isMeasured: boolean }): JSX.Element {
  const { counts, floor, waiting, traffic, listed_at, read_at } = upstream;
  const isProbed = counts.healthy + counts.unhealthy > 0;
  const unmeasured = isMeasured ? 'no gateway reports' : 'not measured without a gateway_key';
  return (
    <div class="figures">
      <p class="card">
        Wanted <b>{whole(counts.desired)}</b>
        <span class="muted">
          {waiting > 0 && `${whole(waiting)} more on the way, `}listed <Ago at={listed_at} />
        </span>
      </p>
      <p class="card">
        In the gateway <b>{read_at ? whole(counts.stored) : '–'}</b>
        <span class="muted">
          floor {floor}, read <Ago at={read_at} />
        </span>
      </p>
      <p class="card">
        Healthy <b>{isProbed ? whole(counts.healthy) : '–'}</b>
        <span class={counts.unhealthy + counts.demoted > 0 ? 'critical ink' : 'muted'}>
          {isProbed ? `${whole(counts.unhealthy)} unhealthy` : 'not probed'}
          {counts.demoted > 0 && `, ${whole(counts.demoted)}\u00a0demoted`}
        </span>
      </p>
      <p class="card">
        Requests <b>{shown(traffic?.requests_per_second, rate)}</b>
        <span class="muted">{traffic ? 'last minute' : unmeasured}</span>
      </p>
      {traffic && (
        <>
          <p class="card">
            Errors <b>{shown(traffic.error_ratio, percent)}</b>
            <span class="muted">last minute</span>
          </p>
          <p class="card">
            Response time <b>{shown(traffic.p50_ms, latency)}</b>
            <span class="muted">p50; p99 is {shown(traffic.p99_ms, latency)}</span>
          </p>
        </>
      )}
    </div>
  );
}
