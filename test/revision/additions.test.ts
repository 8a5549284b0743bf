import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { adaptToBase, findAddedImport, readTestSource } from '../../src/revision/additions.ts'
import { withoutOtherTests } from '../../src/revision/other-tests.ts'
import { openProject } from '../../src/revision/project.ts'
import { Trees } from '../../src/revision/trees.ts'
import { scratch } from '../support/files.ts'
import { commitBase, git, writeAll } from '../support/repository.ts'

/** What is decided for the test `bot > is fast`, when `changes` are made to `base`. A `null` deletes a file. */
async function decide(base, changes) {
  const folder = scratch()
  writeAll(folder, base)
  commitBase(folder)
  for (const [name, text] of Object.entries(changes))
    text === null ? git(folder, 'rm', name) : writeAll(folder, { [name]: text })
  const project = await openProject(join(folder, 'a.test.ts'), 'main')
  const source = await readTestSource(project, 'bot > is fast')
  return { added: findAddedImport(source), forBase: adaptToBase(project, new Trees(folder, scratch()), source) }
}

const ASK = 'export const ask = 1\n'

test.each(['./agent', './agent.js', './agent.ts'])(
  '%s is not mistaken for a file with a similar name',
  async (from) => {
    const base = { 'agent.json': '{}', 'agent.ts': ASK, 'agent/index.ts': '', 'agent.d.ts': '' }
    const source = `import { ask } from '${from}'\ntest('is fast', () => ask)`
    expect(await decide(base, { 'agent.json': null, 'a.test.ts': source })).toEqual({
      added: undefined,
      forBase: source,
    })
  },
)

describe('a new export', () => {
  const withBody = (body) =>
    decide(
      { 'agent.ts': ASK },
      {
        'agent.ts': `${ASK}export const NEW = 2`,
        'a.test.ts': `import {\n  ask, // the app\n  NEW as tools,\n} from './agent'\n${body}`,
      },
    )

  test.each([
    "test('is fast', () => ask(tools))",
    "const helper = () => tools\ntest('is fast', helper)",
    "describe('bot', () => {\n beforeAll(() => tools)\n})",
    "test.each([1])('is %s', () => tools)",
    'test(title, () => tools)',
  ])('stops the comparison when it may be used: %s', async (body) => {
    expect((await withBody(body)).added).toBe('NEW from "./agent"')
  })

  test('is removed for the base when only other tests use it', async () => {
    const { added, forBase } = await withBody("describe('tools', () => { tools.map() })\ntest('is fast', ask)")
    expect([added, forBase.replace(/\s+/g, ' ')]).toEqual([
      undefined,
      "import { ask, } from './agent' void 0; test('is fast', ask)",
    ])
  })
})

test("a new file or alias that only another test imports is left out of the base's test", async () => {
  const { added, forBase } = await decide(
    { 'agent.ts': ASK },
    {
      'lib/judge.ts': 'export default 1',
      'rows.json': '[]',
      'a.test.ts': `import judge from '@/lib/judge'\nimport rows from './rows.json' with { type: 'json' }
test('judges', () => judge(rows))`,
    },
  )
  expect([added, forBase]).toEqual([undefined, 'void []\nvoid []\nvoid 0;'])
})

test.each([
  "')'",
  '"\\")"',
  // biome-ignore lint/suspicious/noTemplateCurlyInString: This is source text.
  '`) ${`)` + f(")")} \\``',
  '/[/)]\\)/',
  '1 /* ) */',
  '(4) / 2 / (1)',
])('a bracket in %s does not end a test', (expression) => {
  expect(withoutOtherTests(`it('other', () => f(${expression}))\nit('own', g)`, 'own')).toBe("void 0;\nit('own', g)")
})

test('a test whose end is not found is kept', () => {
  const source = "it('other', () => <p>1] one</p>)\nit('own', g)"
  expect(withoutOtherTests(source, 'own')).toBe(source)
})

test("only whole paths into the working tree are translated to the base's", () => {
  const text = 'A=/app/x B="/app" /apple ./app/x @/app/x http://host/app/x file:///app/y sqlite:/app/db?mode=rw'
  expect(new Trees('/app', '/slot').translate(text).replaceAll('/slot/files/app', 'BASE')).toBe(
    'A=BASE/x B="BASE" /apple ./app/x @/app/x http://host/app/x file://BASE/y sqlite:BASE/db?mode=rw',
  )
})
