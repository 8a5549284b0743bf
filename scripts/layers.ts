// The layers of `src`, and the Biome rules that enforce them. `npm run layers` writes the rules, and `npm run lint`
// fails when they are out of date.

import { readFileSync, writeFileSync } from 'node:fs'

/** From the bottom up. A folder may import only from the layers below its own. */
const LAYERS = [
  ['support', 'stats'],
  ['protocol'],
  ['result'],
  ['steps'],
  ['verdict', 'transport', 'workload', 'meters', 'test-scope'],
  ['providers', 'store', 'datasets'],
  ['engine', 'report', 'fake'],
  ['request', 'app'],
  ['revision'],
  ['commands'],
  ['matchers'],
  ['vitest', 'jest', 'cli'],
]

/** These folders use no clock, file, socket or environment, so their tests can feed timestamps in. */
const PURE = ['stats', 'protocol', 'result', 'steps', 'verdict']

const NO_SIDE_EFFECTS = {
  group: ['node:*', 'node:*/*', 'undici', '**/support/{clock,env}.ts', '**/support/{locks,threads}/**'],
  message: 'This folder is pure: it uses no clock, file, socket or environment.',
}

const restrict = (includes: string[], patterns: object[]) => ({
  includes,
  linter: { rules: { style: { noRestrictedImports: { level: 'error', options: { patterns } } } } },
})

/** `depth` is 1 for the folder's own files, and 2 for those in its subfolders. */
function ruleFor(folder: string, layer: number, depth: number) {
  const toSrc = '../'.repeat(depth)
  const allowed = LAYERS.slice(0, layer).flat()
  const upwardImports = {
    group: [`${toSrc}**`, ...(allowed.length > 0 ? [`!${toSrc}{${allowed.join(',')}}/**`] : [])],
    message: `src/${folder} is in layer ${layer + 1}, and may import only from lower layers. See docs/architecture.md.`,
  }
  return restrict(
    [`src/${folder}${'/*'.repeat(depth)}`],
    PURE.includes(folder) ? [upwardImports, NO_SIDE_EFFECTS] : [upwardImports],
  )
}

const overrides = [
  restrict(['src/*/**'], [{ group: ['../**'], message: 'Give this folder a layer in scripts/layers.ts.' }]),
  ...LAYERS.flatMap((folders, layer) =>
    folders.flatMap((folder) => [1, 2].map((depth) => ruleFor(folder, layer, depth))),
  ),
]

const file = new URL('../biome.layers.json', import.meta.url)
const rules = `{ "overrides": [\n${overrides.map((rule) => JSON.stringify(rule)).join(',\n')}\n] }\n`

if (!process.argv.includes('--check')) writeFileSync(file, rules)
else if (readFileSync(file, 'utf8') !== rules) {
  console.error('biome.layers.json does not match scripts/layers.ts. Run `npm run layers`.')
  process.exitCode = 1
}
