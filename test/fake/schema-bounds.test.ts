import Ajv from 'ajv'
import { expect, test } from 'vitest'
import { fitSchema } from '../../src/protocol/fake-answers/fit-schema.ts'

const ofType = (type, ...parts) => ({ allOf: parts.map((part) => ({ type, ...part })) })
const SCHEMAS = [
  ofType('integer', { minimum: 5 }, { minimum: 2 }),
  ofType('integer', { maximum: -5 }, { maximum: -2 }),
  ofType('number', { exclusiveMinimum: 5 }, { exclusiveMinimum: 2 }),
  ofType('integer', { multipleOf: 4, minimum: 1 }, { multipleOf: 6 }),
  ofType('string', { minLength: 5 }, { minLength: 2 }),
  ofType('string', { enum: ['a', 'bb'] }, { enum: ['c', 'bb'] }),
  ofType('array', { minItems: 3, items: { type: 'integer', minimum: 5 } }, { minItems: 1, items: { type: 'integer' } }),
  ofType('object', { minProperties: 2 }, { minProperties: 1 }),
  { allOf: [{ type: 'integer', exclusiveMinimum: 0.2, maximum: 1.2 }, { type: ['string', 'number'] }] },
  { $defs: { n: { type: 'integer', minimum: 1 } }, $ref: '#/$defs/n', minimum: 7 },
  ofType('string', { pattern: '^ID-' }, { pattern: '\\.json$' }),
  ofType('string', { pattern: '^ID-.*' }, { pattern: '.*\\.json$' }, { minLength: 20 }),
  ofType('string', { pattern: '\\.json$' }, { pattern: 'mid' }, { pattern: '^ID-' }),
  ofType('string', { pattern: '\\.json$', minLength: 12, maxLength: 12 }),
]

test.each(
  SCHEMAS.flatMap((schema) => [schema, { ...schema, ...(schema.allOf && { allOf: schema.allOf.toReversed() }) }]),
)("the fake's JSON fits %j", (schema) => {
  const validate = new Ajv({ strict: false }).compile(schema)
  validate(fitSchema(schema))
  expect(validate.errors).toBeNull()
})
