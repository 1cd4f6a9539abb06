//! The mock API of the bookmarks example, for tests in which a stock CLI starts that provider.

#[path = "../../fixtures/bookmarks/tests/mock/mod.rs"]
pub mod mock;

use tokio::runtime::Runtime;

pub struct Account {
    api: mock::Api,
    _runtime: Runtime,
}

impl Account {
    pub fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        Self { api: runtime.block_on(mock::Api::start()), _runtime: runtime }
    }

    /// The arguments of the provider's block.
    pub fn settings(&self) -> String {
        format!("endpoint = {:?}\ntoken = {:?}\n", self.api.endpoint(), mock::TOKEN)
    }

    /// The provider's block, and one bookmark.
    pub fn config(&self, title: &str) -> String {
        let bookmark = format!("url = \"https://example.com\"\ntitle = {title:?}\n");
        format!(
            "provider \"bookmarks\" {{\n{}}}\nresource \"bookmarks_bookmark\" \"a\" {{\n{bookmark}}}\n",
            self.settings()
        )
    }

    pub fn titles(&self) -> Vec<String> {
        self.api
            .account()
            .bookmarks
            .values()
            .map(|bookmark| bookmark["title"].as_str().unwrap().into())
            .collect()
    }
}
