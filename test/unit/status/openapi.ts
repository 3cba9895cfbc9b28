import { Ajv2020 } from 'ajv/dist/2020.js';

/** How a reply departs from the document. A field that the document lacks counts, although clients must allow it. */
export function departures(document, method, path, { status, body }) {
  const { responses } = document.paths[path][method.toLowerCase()];
  const { schema } = (responses[status] ?? responses.default).content['application/json'];
  const named = document.components.schemas[schema.$ref.split('/').at(-1)];
  const closed = JSON.parse(JSON.stringify(named), (_key, value) =>
    value?.type === 'object' && value.properties ? { ...value, additionalProperties: false } : value,
  );
  const validate = new Ajv2020({ allErrors: true }).compile(closed);
  return validate(body) ? [] : validate.errors;
}
