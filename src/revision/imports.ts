// Finds imports and exports with regular expressions, because the package has no parser for TypeScript or JSX.

export interface Import {
  from: string
  /** The named imports, by their exported names. */
  names: string[]
  /** True for a default, namespace or side-effect import. */
  isWhole: boolean
}

const STATIC_IMPORT = /(?:^|;)[ \t]*import\s*(?!\s*type\s)(?:([\w$\s,{}*]+?)\s*from\s*)?['"]([^'"\n]+)['"]/gm
const DYNAMIC_IMPORT =
  /(?:^|;)[ \t]*(?:(?:const|let|var)\s*(\{[^{}]*\}|[\w$]+)\s*=\s*)?(?:await\s+import|require)\(\s*['"]([^'"\n]+)['"]/gm

const withoutComments = (source: string) => source.replace(/^[ \t]*\/\*[\s\S]*?\*\/|(^|[ \t])\/\/.*/gm, '')

export function listImports(source: string): Import[] {
  const code = withoutComments(source)
  return [...code.matchAll(STATIC_IMPORT), ...code.matchAll(DYNAMIC_IMPORT)].map(([, clause = '', from = '']) => {
    const listed = /\{([\s\S]*)\}/.exec(clause)?.[1]?.split(',') ?? []
    const names = listed.flatMap((item) => /^\s*(?!type\s)([\w$]+)/.exec(item)?.[1] ?? [])
    return { from, names, isWhole: !clause.trim().startsWith('{') }
  })
}

/** Whether the source visibly exports a value called `name`. It does not follow `export *`. */
export function exportsName(source: string, name: string): boolean {
  const word = `(?<![\\w$])${name.replaceAll('$', '\\$')}(?![\\w$])`
  const ways = [
    `export\\s+((async|abstract|const)\\s+)?(const|let|var|function|class|enum)[\\s*]*([{[][^=]*)?${word}`,
    `export\\s*\\{[^}]*(?<!type\\s+)${word}`,
    `export\\s+(const|let|var)\\s[^;\\n]*,\\s*${word}\\s*=`,
    `exports\\.${word}`,
    `exports\\s*=\\s*\\{[\\s\\S]*${word}`,
  ]
  return new RegExp(ways.join('|')).test(withoutComments(source))
}
