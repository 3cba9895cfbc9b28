/**
 * Keeps the keyboard's place. Each entry of the browser's history remembers which control had the focus, and that
 * control gets it again as soon as it is drawn: after Back, after a reload, and after new data has moved its row.
 * A view that is opened for the first time starts at its heading.
 */

const CONTROLS = 'a, button, input, summary, h1';

/** The section tells apart links that lead to the same place. */
function nameOf(control: Element): string {
  const own = control.id || control.getAttribute('href') || control.ariaDescription || control.textContent;
  return control.tagName === 'H1' ? 'heading' : `${control.closest('section')?.ariaLabel} ${own}`;
}

export function keepFocus(): void {
  /** It is true from a navigation until the focus has been placed. Only then may the page scroll. */
  let isArriving = true;

  function remember({ target }: Event): void {
    // Signing in is no part of a view, and must not replace what the view remembers.
    if (!(target instanceof Element) || target.closest('.sign-in')) return;
    const control = target.closest(CONTROLS);
    const focus = control ? nameOf(control) : '';
    if (focus !== history.state?.focus) history.replaceState({ focus }, '');
  }

  function restore(): void {
    if (!isArriving && document.activeElement !== document.body) return;
    const wanted = history.state?.focus ?? 'heading';
    const control = [...document.querySelectorAll<HTMLElement>(CONTROLS)].find((each) => nameOf(each) === wanted);
    if (control === undefined) return;
    if (isArriving && wanted === 'heading') scrollTo(0, 0);
    control.focus({ preventScroll: !isArriving });
    isArriving = false;
  }

  for (const type of ['focusin', 'click']) addEventListener(type, remember, { capture: true });
  addEventListener('popstate', () => {
    isArriving = true;
  });
  new MutationObserver(restore).observe(document.body, { childList: true, subtree: true });
}
