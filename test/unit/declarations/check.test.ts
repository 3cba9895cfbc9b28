import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { checkDeclaration } from '../../../plugin/declarations/check.js';
import { formatProblem } from '../../../plugin/lib/problems.js';
import { LUA_SCHEMA_PATH, renderLuaSchema } from '../../../scripts/lua-schema.js';
import { BAD_DECLARATIONS, GOOD_DECLARATIONS } from '../../fixtures/declarations.js';

function refusal(declaration, form = 'route') {
  const checked = checkDeclaration(declaration, form);
  return checked.ok ? undefined : checked.problems.map(formatProblem).join('\n');
}

describe('checkDeclaration', () => {
  it.each(GOOD_DECLARATIONS)('%s is accepted in both forms', (_, declaration, value = declaration) => {
    expect(checkDeclaration(declaration, 'route')).toEqual({ ok: true, value });
    expect(checkDeclaration(declaration, 'file')).toEqual({ ok: true, value });
  });

  it.each(BAD_DECLARATIONS)('%s is refused', (_, declaration, message) => {
    expect(refusal(declaration)).toContain(message);
  });

  it('accepts upstream_id and adopt in the file form', () => {
    expect(refusal({ name: 'a', tags: { app: 'a' }, upstream_id: 'legacy', adopt: true }, 'file')).toBeUndefined();
  });

  it('suggests the field that was meant', () => {
    expect(refusal({ name: 'a', filter: [] })).toBe('filter: unknown field; did you mean "filters"?');
  });

  it('does not repeat a refused value, which may be a secret', () => {
    const message = refusal({ name: 'a', tags: { app: 'a' }, credentials: 'top/secret', address_type: 'top/secret' });
    expect(message).toMatch(/^credentials: .*\naddress_type: /);
    expect(message).not.toContain('top/secret');
  });
});

describe("the Lua plugin's schema", () => {
  it('is what `npm run generate` writes', () => {
    expect(readFileSync(LUA_SCHEMA_PATH, 'utf8')).toBe(renderLuaSchema());
  });

  it('has no defaults, which older gateways would store', () => {
    expect(renderLuaSchema()).not.toMatch(/\bdefault =/);
  });
});
