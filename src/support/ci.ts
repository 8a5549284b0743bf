import { env } from './env.ts'
import { asList, isObject } from './json.ts'
import { onDemand } from './on-demand.ts'

/** Missing from ci-info's vendor list. Many small CI services set the first, and Jenkins sets the second. */
const OTHER_CI_VARIABLES = ['CONTINUOUS_INTEGRATION', 'JENKINS_URL']

/** Tests one rule of ci-info's vendor list: a variable is set, equals or includes a value, or any of several is set. */
function isPresent(sign: unknown): boolean {
  if (!isObject(sign)) return env(String(sign)) !== undefined
  if (sign.any) return asList(sign.any).some(isPresent)
  if (sign.includes) return env(String(sign.env))?.includes(String(sign.includes)) ?? false
  return Object.entries(sign).every(([name, value]) => env(name) === value)
}

/** `CI` wins when it is set. ci-info computes its own answer once at import, so only its vendor list is used. */
export function isCi(): boolean {
  const said = env('CI')?.toLowerCase()
  if (said) return said !== 'false' && said !== '0'
  return (
    OTHER_CI_VARIABLES.some(isPresent) ||
    onDemand('ci-info/vendors.json').some((vendor) => [vendor.env].flat().every(isPresent))
  )
}
