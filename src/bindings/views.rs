//! Views, Mango queries and their indexes.

use std::rc::Rc;

use js_sys::{Function, Promise};
use wasm_bindgen::prelude::*;

use super::engine::Engine;
use crate::browser::JsHost;
use crate::database::changed_between;
use crate::error::{ErrorKind, Result};
use crate::items::Items;
use crate::json::{self, Json, ObjectWriter};
use crate::query::mango::{self, CompileRegex, FindQuery, Plan, Regex, Selector};
use crate::query::{self, Audits, Collator, Functions, Goal, Index, Reclaim, Source, Upgrade, ViewQuery};
use crate::store::{RowJob, Step};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = "export interface IndexCode {
  definition: string;
  doubts: string;
  parent: IndexCode | undefined;
  upgrade: UpgradeCode | undefined;
  map(documents: string): string | undefined;
  reduce(keys: string | undefined, values: string): string | undefined;
}
export type UpgradeCode = (item: string) => string | undefined;
export type CompileRegex = (pattern: string) => ((text: string) => boolean) | undefined;";

#[wasm_bindgen]
extern "C" {
    /// Its functions never throw. They keep what went wrong, and return nothing.
    #[wasm_bindgen(typescript_type = "IndexCode")]
    pub type IndexCode;
    #[wasm_bindgen(method, getter)]
    fn definition(this: &IndexCode) -> String;
    #[wasm_bindgen(method, getter)]
    fn parent(this: &IndexCode) -> Option<IndexCode>;
    #[wasm_bindgen(method, getter, js_name = doubts)]
    fn doubts_text(this: &IndexCode) -> String;
    #[wasm_bindgen(method, getter, js_name = upgrade)]
    fn upgrade_code(this: &IndexCode) -> Option<Function>;
    #[wasm_bindgen(method, js_name = map)]
    fn call_map(this: &IndexCode, documents: &str) -> Option<String>;
    #[wasm_bindgen(method, js_name = reduce)]
    fn call_reduce(this: &IndexCode, keys: Option<&str>, values: &str) -> Option<String>;
}

fn to_upgrade(code: Function) -> Upgrade {
    Rc::new(move |item| code.call1(&JsValue::UNDEFINED, &item.into()).ok()?.as_string())
}

impl Functions for IndexCode {
    fn doubts(&self) -> String {
        self.doubts_text()
    }

    fn upgrade(&self) -> Option<Upgrade> {
        self.upgrade_code().map(to_upgrade)
    }

    fn map(&self, documents: &str) -> Result<String> {
        self.call_map(documents).ok_or_else(|| ErrorKind::View.because("The map function failed."))
    }

    fn reduce(&self, keys: Option<&str>, values: &str) -> Result<String> {
        self.call_reduce(keys, values).ok_or_else(|| ErrorKind::View.because("The reduce function failed."))
    }
}

/// What queries need from the platform.
pub struct QueryTools {
    pub collator: Collator,
    compile: Rc<CompileRegex>,
    audits: Audits,
    items: Option<Rc<Items>>,
}

impl QueryTools {
    pub fn new(collator: Collator, compile: Function, items: Option<Rc<Items>>) -> Rc<Self> {
        let call = |function: &Function, text: &str| function.call1(&JsValue::UNDEFINED, &text.into()).ok();
        let compile = move |pattern: &str| -> Option<Regex> {
            let test: Function = call(&compile, pattern).filter(JsValue::is_function)?.unchecked_into();
            Some(Box::new(move |text| call(&test, text) == Some(JsValue::TRUE)))
        };
        Rc::new(Self { collator, compile: Rc::new(compile), audits: Audits::default(), items })
    }

    pub fn pin(&self) -> Rc<Self> {
        let Self { collator, compile, audits, items } = self;
        Rc::new(Self {
            collator: collator.clone(),
            compile: compile.clone(),
            audits: audits.copy(),
            items: items.clone(),
        })
    }

    pub fn selector(&self, selector: &Json) -> Result<Selector> {
        Selector::parse(selector, false, &self.collator, &*self.compile)
    }

    pub fn item_selector(&self, selector: &Json) -> Result<Selector> {
        Selector::parse(selector, true, &self.collator, &*self.compile)
    }

    pub(super) fn index(&self, code: &IndexCode) -> Result<Index> {
        let parent = code.parent().map(|parent| self.index(&parent)).transpose()?;
        let functions: IndexCode = JsValue::clone(code).unchecked_into();
        Index::new(
            &code.definition(),
            Box::new(functions),
            parent,
            &self.collator,
            &self.audits,
            self.items.as_ref(),
        )
    }

    fn indexes(&self, codes: &[IndexCode]) -> Result<Vec<Index>> {
        let mut indexes = Vec::new();
        for code in codes {
            indexes.push(self.index(code)?);
        }
        Ok(indexes)
    }
}

thread_local! {
    /// For the calls that concern no database. It is kept because making the platform's collator is slow.
    static COLLATOR: Collator = Collator::new(Rc::new(JsHost::default()));
}

/// Whether an item passes a selector.
#[wasm_bindgen(js_name = matchesSelector)]
pub fn matches_selector(
    selector: &str,
    document: &str,
    #[wasm_bindgen(unchecked_param_type = "CompileRegex")] compile: Function,
) -> Result<bool> {
    let tools = QueryTools::new(COLLATOR.with(Collator::clone), compile, None);
    Ok(tools.item_selector(&Json::parse(selector)?)?.matches(document))
}

/// The order of two view keys, given as JSON: -1, 0 or 1.
#[wasm_bindgen(js_name = compareKeys)]
pub fn compare_keys(left: &str, right: &str) -> i8 {
    COLLATOR.with(|collator| collator.compare_json(left, right) as i8)
}

/// The reply to a query whose index must catch up first.
fn behind(name: &str) -> RowJob<'static> {
    reply(ObjectWriter::default().string("behind", name).finish())
}

fn reply(text: String) -> RowJob<'static> {
    Box::new(move |_, _| Ok(Step::Done(text.clone())))
}

/// A query's `seq` is the last change that its index must hold. With none, it must be wholly up to date.
#[wasm_bindgen]
impl Engine {
    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn query(&self, code: IndexCode, request: String, seq: Option<f64>) -> Promise {
        let tools = self.tools.clone();
        self.list(move |_, snapshot| {
            let index = tools.index(&code)?;
            let mut request = Json::parse(&request)?;
            query::match_member_order(snapshot, &index, &mut request)?;
            let query = ViewQuery::parse(&index, request)?;
            Ok(query::query(snapshot, index, query, seq.map(|seq| seq as u64))?.unwrap_or_else(|| behind("")))
        })
    }

    /// With `explain`, the reply is the plan, and nothing is read.
    #[wasm_bindgen(unchecked_return_type = "Promise<string[]>")]
    pub fn find(
        &self,
        collection: Option<String>,
        #[wasm_bindgen(unchecked_param_type = "UpgradeCode | undefined")] upgrade: Option<Function>,
        codes: Vec<IndexCode>,
        request: String,
        seq: Option<f64>,
        explain: bool,
    ) -> Promise {
        let tools = self.tools.clone();
        self.list(move |_, snapshot| {
            let query = FindQuery::parse(
                Source::new(collection.as_deref(), upgrade.clone().map(to_upgrade)),
                &request,
                &tools.collator,
                &*tools.compile,
            )?;
            let indexes = tools.indexes(&codes)?;
            let plan = Plan::choose(&query, &indexes)?;
            if explain {
                return Ok(reply(plan.explain(&query)));
            }
            Ok(mango::find(snapshot, query, &plan, seq.map(|seq| seq as u64))?.unwrap_or_else(behind))
        })
    }

    /// Compares two pinned engines. Resolves to a JSON array, or to undefined if more than `limit` have changed.
    #[wasm_bindgen(js_name = changedSince, unchecked_return_type = "Promise<string | undefined>")]
    pub fn changed_since(&self, earlier: &Engine, collection: Option<String>, limit: usize) -> Promise {
        let earlier = earlier.database.store.clone();
        self.run(async move |database| {
            let source = Source::new(collection.as_deref(), None);
            Ok(changed_between(&source, [&earlier, &database.store], limit).await?.map(json::array).into())
        })
    }

    /// Resolves to false once there is nothing left to do.
    #[wasm_bindgen(js_name = advanceIndex, unchecked_return_type = "Promise<boolean>")]
    pub fn advance_index(&self, code: IndexCode, seq: f64, summarise: bool, thorough: bool) -> Promise {
        let tools = self.tools.clone();
        self.run(async move |database| {
            let goal = Goal { seq: seq as u64, summarise, thorough };
            Ok(database.advance_index(&tools.index(&code)?, goal).await?.into())
        })
    }

    /// The rows are `{ rows, seq, latest }`, one for each index.
    #[wasm_bindgen(js_name = indexStatus, unchecked_return_type = "Promise<string[]>")]
    pub fn index_status(&self, codes: Vec<IndexCode>) -> Promise {
        let tools = self.tools.clone();
        self.read_rows(move |_, snapshot, rows| {
            for index in tools.indexes(&codes)? {
                rows.push(&index.status(snapshot)?);
            }
            Ok(String::new())
        })
    }

    #[wasm_bindgen(js_name = reclaimIndexes, unchecked_return_type = "Promise<void>")]
    pub fn reclaim_indexes(&self, kept: Vec<IndexCode>, at_once: bool) -> Promise {
        let tools = self.tools.clone();
        self.run(async move |database| {
            database
                .reclaim_indexes(Reclaim {
                    collator: &tools.collator,
                    kept: &|| tools.indexes(&kept),
                    at_once,
                })
                .await?;
            Ok(JsValue::UNDEFINED)
        })
    }
}
