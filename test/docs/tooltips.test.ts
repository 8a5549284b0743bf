// What an editor shows for the public functions, options and fields.

import { join, relative } from 'node:path'
import ts from 'typescript'
import { expect, test } from 'vitest'
import { root } from '../support/files.ts'

const src = join(root, 'src')
const entries = ['index.ts', 'fake/msw.ts', 'vitest/plugin.ts'].map((file) => join(src, file))
const { options } = ts.parseJsonConfigFileContent(
  ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile).config,
  ts.sys,
  root,
)
const program = ts.createProgram(entries, options)
const checker = program.getTypeChecker()

const exported = entries
  .flatMap((file) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))))
  .map((symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol))

test('every public function has an example', () => {
  const functions = exported.filter((symbol) => checker.getTypeOfSymbol(symbol).getCallSignatures().length > 0)
  expect(functions.map(({ name }) => name)).toContain('benchmark')
  const lacking = functions.filter((symbol) => !symbol.getJsDocTags().some(({ name }) => name === 'example'))
  expect(lacking.map(({ name }) => name)).toEqual([])
})

/** The types that only a factory function builds, so that nobody types or reads their fields. */
const OPAQUE = ['WorkloadSource']

const declaredInSrc = (node) => ts.isPropertySignature(node) && node.getSourceFile().fileName.startsWith(src)

test('every field of a public type has a doc comment of its own', () => {
  const fields = exported
    .filter(
      ({ flags, name }) => flags & (ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias) && !OPAQUE.includes(name),
    )
    .map((symbol) => checker.getDeclaredTypeOfSymbol(symbol))
    .flatMap((type) => (type.isUnion() ? type.types : [type]))
    .flatMap((type) => type.getProperties())
    .filter(({ declarations = [] }) => declarations.some(declaredInSrc))
  expect(fields.map(({ name }) => name)).toContain('maxTokens')
  const lacking = fields.filter((field) => field.getDocumentationComment(checker).length === 0)
  const describe = ({ name, declarations }) => `${relative(src, declarations[0].getSourceFile().fileName)}: ${name}`
  expect([...new Set(lacking.map(describe))]).toEqual([])
})
