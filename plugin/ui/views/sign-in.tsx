/** Asks for the key. The field has no name, so that no submission could put the key in a URL. */
import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';

export function SignIn({ refused, onKey }: { refused: boolean; onKey(key: string): void }): JSX.Element {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);

  function submit(event: Event): void {
    event.preventDefault();
    onKey(field.current?.value.trim() ?? '');
  }

  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="icon.svg" alt="" width="40" height="40" />
        <h1>apisix-ec2</h1>
        <p class="muted">
          Give the controller's <code>read_key</code>, or its <code>api_key</code>, which by default is the gateway's
          admin key. It is kept in this tab only.
        </p>
        <label for="key">Key</label>
        <input
          id="key"
          ref={field}
          type="password"
          autocomplete="current-password"
          required
          pattern="[\x20-\x7e]+"
          title="A key has only ASCII characters."
        />
        {refused && (
          <p class="critical ink" role="alert">
            The controller refused that key.
          </p>
        )}
        <button type="submit" class="primary">
          Open
        </button>
      </form>
    </main>
  );
}
